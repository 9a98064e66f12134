#ifndef VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_SNAPSHOT_H_
#define VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_SNAPSHOT_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/import/snapshot/pickle.h"
#include "tools/import/snapshot/settings.h"

// What a PyTorch memory snapshot says, whichever schema it has. It points into its Document.
namespace vramtrace::snapshot {

// A block, a segment, or a run of an expandable segment's pages.
struct Range {
  uint64_t address = 0;
  uint64_t size = 0;  // Of a block, as requested.
  uint64_t stream = 0;
  uint64_t private_pool = 0;
  pickle::Value frames = {};
};

struct Block : Range {
  uint64_t held = 0;  // Zero where the snapshot does not say.
  bool awaits_stream = false;
};

struct Segment : Range {
  bool is_expandable = false;
  bool is_small = false;
};

enum class Action : uint8_t {
  kAlloc,
  kFreeRequested,
  kFreeCompleted,
  kFree,  // Those two with nothing between them, as nearly all are.
  kSegmentAlloc,
  kSegmentFree,
  kSegmentMap,
  kSegmentUnmap,
  kOutOfMemory,  // Its `address` is the device's free bytes.
};

struct Entry : Range {
  int64_t unix_us = 0;    // Zero in old snapshots.
  uint32_t rounding = 0;  // Of an alloc, where Rewind finds that the block is still there.
  Action action = Action::kAlloc;
};

// A device as it was when the snapshot was taken, and what led up to that.
struct Device {
  int ordinal = 0;
  std::vector<Segment> segments = {};
  std::vector<Block> blocks = {};
  std::vector<Entry> history = {};
};

struct Snapshot {
  std::vector<Device> devices;  // Those that were used.
  Settings settings;
  bool has_requested_sizes = true;
};

absl::StatusOr<Snapshot> Parse(const pickle::Document& document);

}  // namespace vramtrace::snapshot

#endif  // VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_SNAPSHOT_H_
