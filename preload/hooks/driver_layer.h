#ifndef VRAMTRACE_PRELOAD_HOOKS_DRIVER_LAYER_H_
#define VRAMTRACE_PRELOAD_HOOKS_DRIVER_LAYER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "preload/hooks/call.h"
#include "preload/recorder.h"

// What the plain and the virtual memory hooks have in common.
//
// An allocation is recorded after the real call and a release before it, so another thread's reuse
// of the address cannot overtake either.
namespace vramtrace::preload {

void AddDriverEvent(Recording& recording, const Call& call, int device,
                    const Observation& observation);

// Records the outcome of a request. `result` is the driver's or the runtime's; their codes for
// success and for out-of-memory are the same.
void RecordRequest(const Call& call, int device, int result, const Observation& granted) noexcept;

// Ends live events ahead of a call, and brings them back if that call fails.
class Release {
 public:
  explicit Release(const Call& call) : call_(call) {}

  // Returns the event that `kind` ended, if there was one.
  std::optional<Event> End(Recording& recording, proto::Kind kind, uint64_t address);
  // The last use to go destroys the handle.
  void DropHandleUse(Recording& recording, uint64_t handle);

  template <typename Result>
  Result Settle(Result result) {
    if (result != 0) Undo();
    return result;
  }

 private:
  void Undo() noexcept;

  Call call_;
  std::vector<Event> ended_;
  std::vector<uint64_t> dropped_handles_;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_HOOKS_DRIVER_LAYER_H_
