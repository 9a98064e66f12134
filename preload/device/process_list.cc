#include "preload/device/process_list.h"

namespace vramtrace::preload::nvml {
namespace {

// The pid and its padding, the bytes, and two MIG instance ids, which without MIG are all ones.
constexpr size_t kRecordWords = 3;
constexpr uint64_t kNotAvailable = UINT64_MAX;

// Where a second short record has its pid, a first long one has its protected bytes, which are 0.
// Where it has its instance ids, a second long one has its bytes.
bool HasLongRecords(std::span<const uint64_t> words, size_t count) {
  return count > 1 && static_cast<uint32_t>(words[kRecordWords]) == 0 &&
         words[2 * kRecordWords - 1] != kNotAvailable;
}

}  // namespace

std::vector<Use> ParseProcesses(std::span<const uint64_t> words, size_t count) {
  const size_t stride = HasLongRecords(words, count) ? kLongRecordWords : kRecordWords;
  std::vector<Use> uses;
  for (size_t number = 0; number < count; ++number) {
    const Use use{static_cast<uint32_t>(words[number * stride]), words[number * stride + 1]};
    if (use.pid != 0 && use.bytes != 0 && use.bytes != kNotAvailable) uses.push_back(use);
  }
  return uses;
}

}  // namespace vramtrace::preload::nvml
