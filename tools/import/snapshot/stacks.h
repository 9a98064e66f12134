#ifndef VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_STACKS_H_
#define VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_STACKS_H_

#include <cstdint>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tools/import/snapshot/pickle.h"
#include "trace_format/write/writer.h"

namespace vramtrace::snapshot {

// Defines a snapshot's stacks in a trace, each once. Like a recorded pool's, they are Python's.
class Stacks {
 public:
  Stacks(const pickle::Document& document, TraceWriter& writer);

  // `frames` is a list, innermost first.
  StackId Of(pickle::Value frames);

  // The outermost function of such a list, which tells one thread from another.
  uint64_t RootOf(pickle::Value frames) const;
  // A stack of one operation, for blocks that have none.
  StackId StandIn(const char* name);

  bool has_any() const { return !stacks_.empty(); }

 private:
  // Zero for a C++ frame.
  FrameId FrameOf(pickle::Value record);

  TraceWriter& writer_;
  pickle::Value filename_;
  pickle::Value line_;
  pickle::Value name_;
  absl::flat_hash_map<const pickle::Value*, StackId> by_items_;
  absl::flat_hash_map<const char*, StackId> stand_ins_;
  absl::flat_hash_map<std::pair<FrameId, StackId>, StackId> stacks_;
  absl::flat_hash_map<std::tuple<uint64_t, uint64_t, uint64_t>, FrameId> frames_;
};

}  // namespace vramtrace::snapshot

#endif  // VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_STACKS_H_
