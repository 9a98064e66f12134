#include "tools/allocators/torch_settings.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "trace_format/read/catalog.h"

namespace vramtrace {
namespace {

bool HasKey(std::string_view option, std::string_view key) {
  return option.substr(0, option.find(':')) == key;
}

size_t IntervalOf(uint64_t mebibytes) {
  return std::min<size_t>(std::bit_width(mebibytes | 1) - 1, 15);
}

bool ReadMebibytes(const std::string& text, uint64_t least, uint64_t& bytes) {
  uint32_t mebibytes = 0;
  if (!absl::SimpleAtoi(text, &mebibytes) || mebibytes * kMiB < least) return false;
  bytes = mebibytes * kMiB;
  return true;
}

bool ReadPowerOfTwo(const std::string& text, uint64_t& number) {
  return absl::SimpleAtoi(text, &number) && std::popcount(number) <= 1;
}

// "4", or "[256:1,512:2,>:8]".
bool ReadDivisions(const std::string& text, TorchSettings& settings) {
  auto& divisions = settings.divisions;
  uint64_t count = 0;
  if (!text.starts_with('[') || !text.ends_with(']')) {
    if (!ReadPowerOfTwo(text, count)) return false;
    divisions.fill(count);
    return true;
  }
  std::optional<size_t> last;
  for (const auto& entry : absl::StrSplit(text.substr(1, text.size() - 2), ',')) {
    const std::pair<std::string, std::string> pair = absl::StrSplit(entry, ':');
    uint64_t from = 0;
    if (!ReadPowerOfTwo(pair.second, count)) return false;
    if (pair.first == ">") {
      std::fill(divisions.begin() + last.value_or(0) + 1, divisions.end(), count);
      continue;
    }
    if (!ReadPowerOfTwo(pair.first, from) || from == 0) return false;
    if (!last) std::fill_n(divisions.begin(), IntervalOf(from), count);
    last = IntervalOf(from);
    divisions[*last] = count;
  }
  return true;
}

// Returns what the option takes if `value` is not that.
std::string_view ReadOption(std::string_view key, const std::string& value,
                            TorchSettings& settings) {
  const auto unless = [](bool is_valid, std::string_view wanted) { return is_valid ? "" : wanted; };
  const uint64_t segment = settings.rules.large_segment();
  uint64_t ignored = 0;
  double number = 0;
  if (key == "expandable_segments") {
    settings.expandable = value == "True";
    return unless(value == "True" || value == "False", "takes True or False");
  }
  if (key == "max_split_size_mb" || key == "max_non_split_rounding_mb") {
    uint64_t& bytes =
        key == "max_split_size_mb" ? settings.max_split : settings.max_unsplit_rounding;
    return unless(ReadMebibytes(value, segment, bytes),
                  "takes a whole number, no less than a large segment (20)");
  }
  if (key == "large_segment_size_mb") {
    return unless(ReadMebibytes(value, 11 * kMiB, ignored), "takes a whole number above 10");
  }
  if (key == "roundup_power2_divisions") {
    return unless(ReadDivisions(value, settings), "takes a power of two, or [256:1,>:4]");
  }
  if (key == "garbage_collection_threshold" || key == "per_process_memory_fraction") {
    const bool is_fraction = key == "per_process_memory_fraction";
    const bool is_valid = absl::SimpleAtod(value, &number) && number > 0 &&
                          (number < 1 || (is_fraction && number == 1));
    if (is_valid && is_fraction) settings.fraction = number;
    if (is_valid && !is_fraction) settings.collection_threshold = number;
    return unless(is_valid, "takes a number between 0 and 1");
  }
  if (key == "backend") return unless(value == "native", "has a model only for native");
  // These move no block that the trace does not show moving.
  return unless(key.starts_with("pinned_") || key.starts_with("release_lock_on_") ||
                    key == "graph_capture_record_stream_reuse",
                "is no option that we know of PyTorch's allocator");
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

absl::Status TorchSettings::Read(const TorchOptions& options) {
  rules = TorchRules(options);
  absl::Status status;
  for (const std::string& option : options.all()) {
    const std::pair<std::string, std::string> pair =
        absl::StrSplit(option, absl::MaxSplits(':', 1));
    const std::string fault(ReadOption(pair.first, pair.second, *this));
    if (!fault.empty()) status.Update(absl::InvalidArgumentError(pair.first + " " + fault));
  }
  return status;
}

uint64_t TorchSettings::Rounded(uint64_t request) const {
  const uint64_t count = divisions[IntervalOf(request / kMiB)];
  if (count > 1 && request / count >= kSmallestBlock)
    return RoundUp(request, std::bit_floor(request) / count);
  return RoundUp(std::max<uint64_t>(request, 1), kSmallestBlock);
}

}  // namespace vramtrace
