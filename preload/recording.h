#ifndef VRAMTRACE_PRELOAD_RECORDING_H_
#define VRAMTRACE_PRELOAD_RECORDING_H_

#include <tsl/robin_map.h>

#include <bitset>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "preload/stacks/stack_table.h"
#include "trace_format/definitions.h"
#include "trace_format/hash.h"
#include "trace_format/writer.h"

namespace vramtrace::preload {

// What a hook knows about an event. The recording adds thread, time and stack.
struct Observation {
  proto::Kind kind;
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t extra = 0;
};

// Turns one process's observations into its trace. A reference to it proves that the recorder's
// lock is held; see recorder.h.
class Recording {
 public:
  explicit Recording(TraceWriter& writer);

  void Add(define::Origin origin, const Observation& observation);
  void AddFailure(const define::Origin& origin, uint64_t size, std::optional<uint64_t> free_bytes);

  // Each kind of gap is stated once.
  void AddGap(proto::Gap::What what, std::string_view reason);

  // Makes the calling thread's stack the one that helper threads continue; see BecomeHelperThread.
  void HandStackToHelpers();

  TraceWriter& writer() { return writer_; }
  const LiveSet& live() const { return writer_.live(); }
  std::bitset<kMaxDevices>& described_devices() { return described_devices_; }
  // For each virtual-memory handle, its references plus its mappings.
  tsl::robin_map<uint64_t, int, WordHash>& handle_uses() { return handle_uses_; }

 private:
  struct OriginHash {
    size_t operator()(const define::Origin& origin) const;
  };

  OriginId Intern(const define::Origin& origin);
  StackId CurrentStack(proto::Layer layer);

  TraceWriter& writer_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  StackTable stacks_;
  StackId helpers_stack_ = 0;
  tsl::robin_map<define::Origin, OriginId, OriginHash> origins_;
  define::Origin last_origin_;
  OriginId last_origin_id_ = 0;
  bool has_failed_ = false;
  std::bitset<proto::Gap::What_ARRAYSIZE> gaps_;
  std::bitset<kMaxDevices> described_devices_;
  tsl::robin_map<uint64_t, int, WordHash> handle_uses_;
};

// Declares that this thread works for others, as autograd's do, so its stacks continue theirs.
void BecomeHelperThread();

// A forked child's thread has a new id.
void ForgetThreadId();

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_RECORDING_H_
