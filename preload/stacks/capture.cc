#include "preload/stacks/capture.h"

#include <unwind.h>

#include <array>
#include <new>
#include <span>

#include "preload/core/keep_errno.h"
#include "preload/core/modules.h"

namespace vramtrace::preload {
namespace {

struct NativeWalk {
  const PythonRuntime* ends_at = nullptr;
  std::array<const void*, 128> calls{};
  size_t size = 0;
};

_Unwind_Reason_Code AddNativeFrame(_Unwind_Context* context, void* argument) {
  NativeWalk& walk = *static_cast<NativeWalk*>(argument);
  const auto* return_address = reinterpret_cast<const char*>(_Unwind_GetIP(context));
  if (walk.ends_at != nullptr && walk.ends_at->IsInInterpreter(return_address)) {
    return _URC_END_OF_STACK;
  }
  // One byte back lies within the call, on the caller's line.
  if (return_address != nullptr && !IsOurs(return_address)) {
    walk.calls[walk.size++] = return_address - 1;
  }
  return walk.size < walk.calls.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
}

std::optional<records::Frame> DescribeCall(const void* call) {
  const std::optional<Module> module = ModuleAt(call);
  if (!module) return records::Frame();
  return records::Frame{.file = AbsolutePathOf(*module),
                        .native_offset = reinterpret_cast<uintptr_t>(call) - module->load_bias,
                        .build_id = module->build_id};
}

// Tries `intern` under the lock, and fills in what it asks for with `look_up` outside the lock.
template <typename AtHand, typename Intern, typename LookUp>
StackId InternWithLookups(Intern intern, LookUp look_up) noexcept try {
  const KeepErrno keep_errno;
  for (AtHand at_hand;;) {
    std::optional<StackId> stack = 0;
    WithRecorderIfStarted(
        [&](Recording& recording) { stack = intern(recording.state<StackTable>(), at_hand); });
    if (stack) return *stack;
    for (auto& [key, value] : at_hand) {
      if (!value) value = look_up(key);
    }
  }
} catch (const std::bad_alloc&) {
  return 0;
}

StackId WithCalls(StackId base, std::span<const void* const> calls) {
  return InternWithLookups<StackTable::NativeFrames>(
      [&](StackTable& table, auto& at_hand) { return table.WithNative(base, calls, at_hand); },
      DescribeCall);
}

}  // namespace

StackId DefinePythonStack(uint64_t fingerprint) noexcept {
  return InternWithLookups<SourceFiles>(
      [=](StackTable& table, auto& at_hand) { return table.DefinePython(fingerprint, at_hand); },
      SourceFile::Read);
}

// Unwinding takes microseconds, which is little only next to a driver call. The pools that C++
// programs call directly have no other stack to give.
StackId CaptureStackFor(const records::Origin& origin) noexcept {
  const StackId stack = CaptureStack();
  const bool has_native_callers =
      origin.framework == proto::STREAM_ORDERED || origin.framework == proto::RMM;
  if (origin.layer != proto::DRIVER && (stack != 0 || !has_native_callers)) return stack;
  NativeWalk walk{.ends_at = stack != 0 ? PythonRuntime::Get() : nullptr};
  _Unwind_Backtrace(AddNativeFrame, &walk);
  return WithCalls(stack, std::span(walk.calls).first(walk.size));
}

StackId CaptureCall(const void* address) noexcept { return WithCalls(0, {&address, 1}); }

void HandStackToHelpers() noexcept {
  WithPythonStack({.may_start = false, .is_event = false},
                  [](Recording& recording, StackId python) {
                    recording.state<StackTable>().HandToHelpers(python);
                  });
}

}  // namespace vramtrace::preload
