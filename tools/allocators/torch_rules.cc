#include "tools/allocators/torch_rules.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"

namespace vramtrace {
namespace {

bool HasKey(std::string_view option, std::string_view key) {
  return option.substr(0, option.find(':')) == key;
}

}  // namespace

std::string_view TorchOptions::VariableIn(const proto::Process& process) {
  constexpr std::string_view kOlder = "PYTORCH_CUDA_ALLOC_CONF";  // It wins where both are set.
  constexpr std::string_view kNewer = "PYTORCH_ALLOC_CONF";
  return !VariableOf(process, kOlder) && VariableOf(process, kNewer) ? kNewer : kOlder;
}

TorchOptions::TorchOptions(const proto::Process& process)
    : TorchOptions(VariableOf(process, VariableIn(process)).value_or("")) {}

TorchOptions::TorchOptions(std::string_view text) : options_(1) {
  bool is_in_list = false;
  for (const char character : text) {
    is_in_list = character == '[' || (is_in_list && character != ']');
    if (character == ',' && !is_in_list) {
      options_.emplace_back();
    } else if (!absl::ascii_isspace(character)) {
      options_.back() += character;
    }
  }
  std::erase(options_, "");
}

std::optional<std::string_view> TorchOptions::Get(std::string_view key) const {
  for (const std::string_view option : options_ | std::views::reverse) {
    if (HasKey(option, key)) return option.substr(std::min(option.size(), key.size() + 1));
  }
  return std::nullopt;
}

TorchOptions TorchOptions::With(std::string_view key, std::string_view value) const {
  TorchOptions changed = *this;
  std::erase_if(changed.options_, [key](const std::string& option) { return HasKey(option, key); });
  changed.options_.push_back(std::string(key).append(":").append(value));
  return changed;
}

std::string TorchOptions::Text() const { return absl::StrJoin(options_, ","); }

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
