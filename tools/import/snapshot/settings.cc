#include "tools/import/snapshot/settings.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/replay/frameworks.h"

namespace vramtrace::snapshot {

Settings::Settings(const pickle::Document& document, pickle::Value record) {
  const auto field = [&](const char* name) { return record[document.Text(name)]; };
  text_ = field("PYTORCH_CUDA_ALLOC_CONF").text();
  if (text_.empty()) text_ = field("PYTORCH_ALLOC_CONF").text();
  // That text is only what was set last. The other fields are what was in force.
  const auto add = [this](const char* option, const auto& value) {
    if (text_.find(option) != std::string::npos) return;
    absl::StrAppend(&text_, text_.empty() ? "" : ",", option, ":", value);
  };
  max_split_size_ = field("max_split_size").integer().value_or(UINT64_MAX);
  if (max_split_size_ < INT64_MAX) add("max_split_size_mb", max_split_size_ / kMiB);
  if (field("expandable_segments").integer() == 1) add("expandable_segments", "True");
  if (const double threshold = field("garbage_collection_threshold").real(); threshold > 0) {
    add("garbage_collection_threshold", threshold);
  }
  std::vector<std::string> intervals;
  for (size_t i = 0; i < divisions_.size(); ++i) {
    const std::string mebibytes = absl::StrCat(1 << i);
    divisions_[i] =
        field("roundup_power2_divisions")[document.Text(mebibytes)].integer().value_or(0);
    intervals.push_back(absl::StrCat(mebibytes, ":", divisions_[i]));
  }
  if (std::ranges::max(divisions_) > 1) {
    add("roundup_power2_divisions", absl::StrCat("[", absl::StrJoin(intervals, ","), "]"));
  }

  proto::Process process;
  proto::Variable& variable = *process.add_environment();
  variable.set_name("PYTORCH_CUDA_ALLOC_CONF");
  variable.set_value(text_);
  rules_ = TorchRules(TorchOptions(process));
}

uint64_t Settings::Rounded(uint64_t request) const {
  static const uint64_t alignment = FactsOf(proto::PYTORCH).alignment;
  const size_t interval = std::bit_width(request / (2 * kMiB));
  const uint64_t divisions = divisions_[std::min(interval, divisions_.size() - 1)];
  if (divisions > 1 && Excess(request, 1) / alignment >= divisions) {
    return RoundUp(request, std::bit_floor(request) / std::bit_floor(divisions));
  }
  return std::max(alignment, RoundUp(request, alignment));
}

uint64_t Settings::HeldIn(uint64_t hole, uint64_t rounded) const {
  if (hole <= rounded) return rounded;
  // A rest that only a small request could use is not split off.
  return TorchRules::IsSmallRequest(hole - rounded) || rounded >= max_split_size_ ? hole : rounded;
}

}  // namespace vramtrace::snapshot
