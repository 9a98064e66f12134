#include "preload/stacks/stack_table.h"

#include <ranges>
#include <string>
#include <vector>

#include "preload/core/modules.h"
#include "preload/core/services.h"

namespace vramtrace::preload {
namespace {

constinit thread_local bool is_helper_thread = false;

uint64_t HashOfContent(const records::Frame& frame) {
  return std::hash<std::string>()(records::Encode(frame));
}

}  // namespace

void StackTable::BecomeHelperThread() { is_helper_thread = true; }

void StackTable::HandToHelpers(StackId python) {
  if (!is_helper_thread && python != 0) helpers_stack_ = python;
}

StackId StackTable::BaseOfThread() const { return is_helper_thread ? helpers_stack_ : 0; }

std::optional<StackId> StackTable::FindPython(uint64_t fingerprint) {
  if (const uint64_t epoch = PythonRuntime::code_epoch(); epoch != code_epoch_) {
    code_epoch_ = epoch;
    python_frames_.Clear();
    by_fingerprint_.Clear();
  }
  const StackId* known = by_fingerprint_.Find(fingerprint + BaseOfThread());
  return known != nullptr ? std::optional(*known) : std::nullopt;
}

std::optional<StackId> StackTable::DefinePython(uint64_t fingerprint, SourceFiles& at_hand) {
  if (const std::optional<StackId> known = FindPython(fingerprint)) return known;
  StackId stack = BaseOfThread();
  bool is_whole = true;
  if (const PythonRuntime* python = fingerprint != 0 ? PythonRuntime::Get() : nullptr) {
    const std::vector<PythonFrame> frames = python->Walk();
    for (const PythonFrame& frame : std::views::reverse(frames)) {
      const std::optional<FrameId> id = InternPython(*python, frame, at_hand);
      is_whole &= id.has_value();
      if (id && is_whole) stack = Push(stack, *id);
    }
  }
  if (!is_whole) return std::nullopt;
  return by_fingerprint_.Add(fingerprint + BaseOfThread(), stack);
}

StackId StackTable::WithOperation(StackId python) {
  const Operation* operation = OperationScope::Current();
  if (operation == nullptr) return python;
  return Push(python != 0 ? python : helpers_stack_, InternOperation(*operation));
}

std::optional<StackId> StackTable::WithNative(StackId base, std::span<const void* const> calls,
                                              NativeFrames& at_hand) {
  if (const uint64_t epoch = UnloadEpoch(); std::exchange(unload_epoch_, epoch) != epoch) {
    native_frames_.Clear();
  }
  bool is_whole = true;
  for (const void* call : std::views::reverse(calls)) {
    const auto address = reinterpret_cast<uintptr_t>(call);
    const FrameId* known = native_frames_.Find(address);
    if (known == nullptr) {
      const std::optional<records::Frame>& frame = at_hand[call];
      is_whole &= frame.has_value();
      if (!frame) continue;
      known = &native_frames_.Add(address, InternNative(*frame));
    }
    if (is_whole) base = Push(base, *known);
  }
  return is_whole ? std::optional(base) : std::nullopt;
}

std::optional<FrameId> StackTable::InternPython(const PythonRuntime& python,
                                                const PythonFrame& frame, SourceFiles& at_hand) {
  const WordPair key(reinterpret_cast<uintptr_t>(frame.code), frame.instruction);
  if (const FrameId* known = python_frames_.Find(key)) return *known;
  std::optional<records::Frame> described = python.Describe(frame);
  // What `fit` loads into a job is no part of the job's own stacks.
  if (!described || described->file.contains("/vramtrace_fit/")) {
    return python_frames_.Add(key, 0);
  }

  // Code that is compiled again and again gets one definition, not one for each copy.
  const std::string file = described->file;
  if (const Cell* cell = services::FindCell(file)) described->file = cell->name;
  const uint64_t content = HashOfContent(*described);
  if (const FrameId* known = frames_by_content_.Find(content))
    return python_frames_.Add(key, *known);
  const auto source = sources_.Find(file, at_hand);
  if (source == nullptr) return std::nullopt;
  described->source = source->Line(described->line);
  described->installed_at = source->installed_at();
  return python_frames_.Add(key, frames_by_content_.Add(content, writer_.Define(*described)));
}

FrameId StackTable::InternNative(const records::Frame& frame) {
  if (frame.native_offset == 0) return 0;
  return frames_by_content_.FindOr(HashOfContent(frame), [&] { return writer_.Define(frame); });
}

FrameId StackTable::InternOperation(const Operation& operation) {
  if (operation.name.empty()) return 0;
  const StackId forward = operation.node ? forward_stacks_.Of(*operation.node).stack : 0;
  const std::hash<std::string_view> hash;
  // A node's name is a constant, and it has no shape.
  const WordPair key = operation.node
                           ? WordPair(reinterpret_cast<uintptr_t>(operation.name.data()), forward)
                           : WordPair(hash(operation.name), hash(operation.shape));
  return operations_.FindOr(key, [&] {
    return writer_.Define(records::Frame{.operation = std::string(operation.name),
                                         .shape = operation.shape,
                                         .in_backward = operation.node.has_value(),
                                         .forward = forward});
  });
}

StackId StackTable::Push(StackId caller, FrameId frame) {
  if (frame == 0) return caller;
  return stacks_.FindOr(uint64_t{caller} << 32 | frame,
                        [&] { return writer_.Define(records::Stack{frame, caller}); });
}

}  // namespace vramtrace::preload
