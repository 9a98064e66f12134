#ifndef VRAMTRACE_PRELOAD_HOOKS_DRIVER_LAYER_H_
#define VRAMTRACE_PRELOAD_HOOKS_DRIVER_LAYER_H_

#include <cuda.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "preload/core/call.h"
#include "preload/core/recording.h"
#include "trace_format/event.h"

// What the memory hooks have in common.
//
// An allocation is recorded after the real call and a release before it, so another thread's reuse
// of the address cannot overtake either.
namespace vramtrace::preload {

// An origin at the driver layer. Without a device, it is the current context's.
records::Origin OriginOf(const Call& call, proto::Memory memory = proto::ON_DEVICE,
                         std::optional<int> device = std::nullopt);

// Adds the event, and tells the others who follow the driver's calls.
void AddHookedEvent(Recording& recording, const Call& call, const records::Origin& origin,
                    const Observation& observation);

// `result` is the driver's or the runtime's; their codes for success and out-of-memory are the
// same. Records a failure if it is the latter.
bool Succeeded(int result, const records::Origin& origin, uint64_t size) noexcept;

// Records the outcome of a request for memory that goes when the current context does.
void RecordRequest(const Call& call, const records::Origin& origin, int result,
                   Observation granted) noexcept;

// For calls that take memory of a size that only the driver knows: a module, a kernel's stacks. The
// interposer records their failures, as it does any that a handler has not.
template <typename... Arguments>
CUresult OnMayRunOut(const Call& /*call*/, CUresult (*real)(Arguments...), Arguments... arguments) {
  return real(arguments...);
}

// Ends live events ahead of a call, and brings them back if that call fails.
class Release {
 public:
  explicit Release(const Call& call) : call_(call) {}

  // Returns the event of the driver layer that `kind` ended, if there was one.
  std::optional<Event> End(Recording& recording, proto::Kind kind, uint64_t address);
  void EndBlock(Recording& recording, const records::Origin& pool, uint64_t address);

  // Counts references to a handle or an import. The last one to go ends it with `kind`.
  static void AddUse(Recording& recording, uint64_t key);
  void DropUse(Recording& recording, proto::Kind kind, uint64_t key);

  bool has_ended_any() const { return !ended_.empty(); }

  template <typename Result>
  Result Settle(Result result) {
    if (result != 0) Undo();
    return result;
  }

 private:
  struct Ended {
    records::Origin origin;
    Observation observation;
  };

  void Add(Recording& recording, const records::Origin& origin, proto::Kind kind, Event live);
  void Undo() noexcept;

  Call call_;
  std::vector<Ended> ended_;
  std::vector<uint64_t> dropped_uses_;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_HOOKS_DRIVER_LAYER_H_
