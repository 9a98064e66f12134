#ifndef VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_DEVICE_EVENTS_H_
#define VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_DEVICE_EVENTS_H_

#include <cstdint>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "tools/import/snapshot/rewind.h"
#include "tools/import/snapshot/stacks.h"
#include "trace_format/write/writer.h"

namespace vramtrace::snapshot {

// Writes the events that the recorder would have written for one device.
class DeviceEvents {
 public:
  DeviceEvents(Device& device, const Settings& settings, Stacks& stacks, TraceWriter& writer);

  const Start& start() const { return start_; }
  void WriteStart();

  // The history's next entry; null at its end.
  const Entry* next() const { return next_ < history_.size() ? &history_[next_] : nullptr; }
  void WriteNext(int64_t time_us);
  uint64_t retries() const { return retries_; }

 private:
  struct Source {
    proto::Layer layer = proto::LAYER_UNKNOWN;
    const char* api = "";
    uint64_t stream = 0;
    uint64_t private_pool = 0;

    bool operator==(const Source&) const = default;
    template <typename Hash>
    friend Hash AbslHashValue(Hash hash, const Source& source) {
      return Hash::combine(std::move(hash), source.layer, source.api, source.stream,
                           source.private_pool);
    }
  };

  StackId StackOf(const Range& range);
  void FollowBackward(const Entry& request);
  void CountRetry(const Entry& growth);
  void AddUnit(const Segment& unit);
  void RemoveUnit(const Segment& unit);
  void AddBlock(const Block& block);
  void DeferFree(uint64_t address);
  const Segment* UnitAt(uint64_t address) const;
  Source InPool(const Range& range) const;
  void Write(const Source& source, Event event);

  int ordinal_;
  std::span<const Entry> history_;
  const Settings& settings_;
  Stacks& stacks_;
  TraceWriter& writer_;
  Pages pages_;
  Start start_;

  size_t next_ = 0;
  int64_t time_us_ = 0;
  const char* pool_api_ = NameOf(proto::PYTORCH);
  PoolIndex book_;
  bool has_stacks_;
  bool is_in_backward_ = false;
  pickle::Value caller_ = {};  // The frames of the last request outside a backward pass.
  uint64_t retries_ = 0;
  bool has_private_pools_ = false;
  absl::btree_map<uint64_t, Segment> units_;
  absl::btree_set<uint64_t> large_blocks_;
  absl::flat_hash_map<Source, OriginId> origins_;
  Source last_source_;
  OriginId last_origin_ = 0;
};

}  // namespace vramtrace::snapshot

#endif  // VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_DEVICE_EVENTS_H_
