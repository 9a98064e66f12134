#include "trace_format/write/disk_budget.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <string>
#include <string_view>

#include "trace_format/bytes.h"
#include "trace_format/layout.h"
#include "trace_format/write/no_cancel.h"

namespace vramtrace {
namespace {

constexpr uint64_t kShareOfFree = 10;
constexpr uint64_t kMostReserved = kMiB;
// The folder is not listed while this many traces of our size would stay within the share.
constexpr uint64_t kMostWriters = 1024;
// A rank that started a little sooner may have written nothing since.
constexpr time_t kStartSkewSeconds = 60;

uint64_t CountTracesWrittenSince(time_t start, const std::string& trace_path) {
  const NoCancel no_cancel;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(
      opendir(trace_path.substr(0, trace_path.rfind('/') + 1).c_str()), closedir);
  uint64_t count = 0;
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    struct stat status{};
    const bool is_recent = IsTraceName(entry->d_name) &&
                           fstatat(dirfd(folder.get()), entry->d_name, &status, 0) == 0 &&
                           status.st_mtime >= start;
    count += is_recent ? 1 : 0;
  }
  return count;
}

}  // namespace

DiskBudget::Allowance DiskBudget::Measure(File& trace) {
  Allowance allowance{.bytes = std::min(max_bytes_, LargestFileAllowed()),
                      .error = EFBIG,
                      .held_bytes = trace.BytesOnDisk()};
  const auto lower_to = [&allowance](uint64_t bytes, int error) {
    if (bytes >= allowance.bytes) return;
    allowance.bytes = bytes;
    allowance.error = error;
  };
  lower_to(quota_bytes_, EDQUOT);
  const std::optional<uint64_t> free = trace.FreeBytesOnDisk();
  if (!free) return allowance;

  // Listing is slow on a network file system, so a trace that has room does it only as it doubles.
  const uint64_t held = allowance.held_bytes;
  const bool is_near_share = 2 * held * writers_ >= *free / kShareOfFree;
  if (held * kMostWriters >= *free / kShareOfFree &&
      (is_near_share || held >= 2 * held_at_count_)) {
    const uint64_t writers =
        std::max(writers_, CountTracesWrittenSince(start_ - kStartSkewSeconds, trace.path()));
    reserved_bytes_ = reserved_bytes_ * writers_ / writers;
    writers_ = writers;
    held_at_count_ = held;
  }
  const uint64_t share = (*free / writers_ + held) / kShareOfFree;
  // A disk that fills does not lower the reserve, which was within the share when it was taken.
  const uint64_t most_reserved = std::min(kMostReserved, std::min(share, allowance.bytes) / 2);
  reserved_bytes_ = std::max(reserved_bytes_, most_reserved);
  allowance.reserved_bytes = reserved_bytes_;
  lower_to(std::max(share, reserved_bytes_), ENOSPC);
  allowance.has_room_for_new_file = allowance.bytes / 4 <= *free / kShareOfFree;
  return allowance;
}

void DiskBudget::NoteQuota(uint64_t held_bytes) {
  quota_bytes_ = std::max(held_bytes / kShareOfFree, std::min(held_bytes, kMostReserved));
}

}  // namespace vramtrace
