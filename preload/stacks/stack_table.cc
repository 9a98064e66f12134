#include "preload/stacks/stack_table.h"

#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <climits>
#include <ranges>
#include <vector>

#include "preload/modules.h"

namespace vramtrace::preload {
namespace {

struct NativeWalk {
  std::array<const char*, 128> calls{};
  size_t size = 0;
};

_Unwind_Reason_Code AddNativeFrame(_Unwind_Context* context, void* argument) {
  NativeWalk& walk = *static_cast<NativeWalk*>(argument);
  const auto* return_address = reinterpret_cast<const char*>(_Unwind_GetIP(context));
  // One byte back lies within the call, on the caller's line.
  if (return_address != nullptr && !IsOurs(return_address)) {
    walk.calls[walk.size++] = return_address - 1;
  }
  return walk.size < walk.calls.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
}

std::string ExecutablePath() {
  std::string path(PATH_MAX, '\0');
  path.resize(std::max<ssize_t>(0, readlink("/proc/self/exe", path.data(), path.size())));
  return path;
}

}  // namespace

StackId StackTable::Python(StackId base) {
  const PythonRuntime* python = PythonRuntime::Get();
  if (python == nullptr) return base;
  if (const uint64_t epoch = PythonRuntime::code_epoch(); epoch != code_epoch_) {
    code_epoch_ = epoch;
    python_frames_.clear();
    by_fingerprint_.clear();
  }
  auto [entry, is_new] = by_fingerprint_.try_emplace(python->Fingerprint(base), base);
  if (is_new) {
    const std::vector<PythonFrame> frames = python->Walk();
    for (const PythonFrame& frame : std::views::reverse(frames)) {
      entry.value() = Push(entry->second, InternPython(*python, frame));
    }
  }
  return entry->second;
}

StackId StackTable::Native() {
  NativeWalk walk;
  _Unwind_Backtrace(AddNativeFrame, &walk);
  StackId stack = 0;
  while (walk.size > 0) stack = Push(stack, InternNative(walk.calls[--walk.size]));
  return stack;
}

FrameId StackTable::InternPython(const PythonRuntime& python, const PythonFrame& frame) {
  const WordPair key(reinterpret_cast<uintptr_t>(frame.code), frame.instruction);
  if (const auto known = python_frames_.find(key); known != python_frames_.end()) {
    return known->second;
  }
  std::optional<define::Frame> described = python.Describe(frame);
  return python_frames_[key] = described ? InternByContent(*std::move(described)) : 0;
}

FrameId StackTable::InternNative(const void* call) {
  const auto address = reinterpret_cast<uintptr_t>(call);
  FrameId& id = native_frames_[address];
  if (id != 0) return id;
  if (const std::optional<Module> module = ModuleAt(call)) {
    id = InternByContent({.file = module->path.empty() ? ExecutablePath() : module->path,
                          .native_offset = address - module->load_bias});
  }
  return id;
}

// Code that is compiled again and again gets one definition, not one for each copy.
FrameId StackTable::InternByContent(define::Frame frame) {
  FrameId& id = frames_by_content_[define::Encode(frame)];
  if (id == 0) {
    if (frame.line != 0) frame.source = sources_.Get(frame.file, frame.line);
    id = writer_.Define(frame);
  }
  return id;
}

StackId StackTable::Push(StackId caller, FrameId frame) {
  if (frame == 0) return caller;
  StackId& id = stacks_[uint64_t{caller} << 32 | frame];
  if (id == 0) id = writer_.Define(define::Stack{frame, caller});
  return id;
}

}  // namespace vramtrace::preload
