#include "tools/replay/torch_rules.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace vramtrace {
namespace {

bool HasKey(std::string_view option, std::string_view key) {
  return option.substr(0, option.find(':')) == key;
}

std::string QuotedForShell(const std::string& text) {
  const bool is_plain = std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_:,.").find(c) != std::string_view::npos;
  });
  return is_plain ? text : absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

}  // namespace

TorchOptions::TorchOptions(const proto::Process& process) {
  // The older name wins where both are set, and every release knows it.
  if (!VariableOf(process, variable_) && VariableOf(process, "PYTORCH_ALLOC_CONF")) {
    variable_ = "PYTORCH_ALLOC_CONF";
  }
  std::string text(VariableOf(process, variable_).value_or(""));
  std::erase(text, ' ');
  // This also splits a bracketed list, which joining puts together again.
  options_ = absl::StrSplit(text, ',', absl::SkipEmpty());
}

std::optional<std::string_view> TorchOptions::Get(std::string_view key) const {
  for (const std::string_view option : options_) {
    if (HasKey(option, key)) return option.substr(std::min(option.size(), key.size() + 1));
  }
  return std::nullopt;
}

std::string TorchOptions::AssignmentWith(std::string_view key, std::string_view value) const {
  std::vector<std::string> options = options_;
  std::erase_if(options, [key](const std::string& option) { return HasKey(option, key); });
  options.push_back(std::string(key).append(":").append(value));
  return std::string(variable_) + "=" + QuotedForShell(absl::StrJoin(options, ","));
}

TorchRules::TorchRules(const TorchOptions& options) {
  uint32_t mebibytes = 0;
  const std::string setting(options.Get("large_segment_size_mb").value_or(""));
  if (absl::SimpleAtoi(setting, &mebibytes) && mebibytes != 0) large_segment_ = mebibytes * kMiB;
}

uint64_t TorchRules::SegmentFor(uint64_t request) const {
  if (IsSmallRequest(request)) return kSmallSegment;
  return request < 10 * kMiB ? large_segment_ : RoundUp(request, 2 * kMiB);
}

uint64_t TorchRules::PagesFor(uint64_t request) const {
  return RoundUp(request, IsSmallRequest(request) ? kSmallSegment : large_segment_);
}

}  // namespace vramtrace
