#include "preload/stacks/stack_table.h"

#include <unwind.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <ranges>
#include <vector>

#include "preload/modules.h"
#include "preload/stacks/cells.h"

namespace vramtrace::preload {
namespace {

constinit thread_local bool is_helper_thread = false;

struct NativeWalk {
  const PythonRuntime* ends_at = nullptr;
  std::array<const char*, 128> calls{};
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

std::string AbsolutePath(const Module& module) {
  if (module.path.starts_with('/')) return module.path;
  std::array<char, PATH_MAX> path{};
  const char* name = module.path.empty() ? "/proc/self/exe" : module.path.c_str();
  return realpath(name, path.data()) != nullptr ? path.data() : module.path;
}

}  // namespace

void StackTable::BecomeHelperThread() { is_helper_thread = true; }

void StackTable::HandToHelpers() {
  if (is_helper_thread) return;
  if (const StackId stack = Python(0)) helpers_stack_ = stack;
}

StackId StackTable::Python() { return Python(is_helper_thread ? helpers_stack_ : 0); }

StackId StackTable::Current() {
  const StackId stack = Python();
  const Operation* operation = OperationScope::Current();
  if (operation == nullptr) return stack;
  return Push(stack != 0 ? stack : helpers_stack_, InternOperation(*operation));
}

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

StackId StackTable::Native(StackId base) {
  if (const uint64_t unloads = CountLoads().unloaded; std::exchange(unloads_, unloads) != unloads) {
    native_frames_.clear();
  }
  NativeWalk walk{.ends_at = base != 0 ? PythonRuntime::Get() : nullptr};
  _Unwind_Backtrace(AddNativeFrame, &walk);
  StackId stack = base;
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
    id = InternByContent({.file = AbsolutePath(*module),
                          .native_offset = address - module->load_bias,
                          .build_id = module->build_id});
  }
  return id;
}

FrameId StackTable::InternOperation(const Operation& operation) {
  if (operation.name.empty()) return 0;
  const StackId forward = operation.node ? forward_stacks_.Of(*operation.node) : 0;
  const std::hash<std::string_view> hash;
  // A node's name is a constant, and it has no shape.
  FrameId& id =
      operations_[operation.node
                      ? WordPair(reinterpret_cast<uintptr_t>(operation.name.data()), forward)
                      : WordPair(hash(operation.name), hash(operation.shape))];
  if (id == 0) {
    id = writer_.Define(define::Frame{.operation = std::string(operation.name),
                                      .shape = operation.shape,
                                      .in_backward = operation.node.has_value(),
                                      .forward = forward});
  }
  return id;
}

// Code that is compiled again and again gets one definition, not one for each copy.
FrameId StackTable::InternByContent(define::Frame frame) {
  const std::string file = frame.file;
  if (const Cell* cell = FindCell(file)) frame.file = cell->name;
  FrameId& id = frames_by_content_[define::Encode(frame)];
  if (id == 0) {
    if (frame.line != 0) frame.source = sources_.Get(file, frame.line);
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
