#ifndef VRAMTRACE_PRELOAD_STACKS_STACK_TABLE_H_
#define VRAMTRACE_PRELOAD_STACKS_STACK_TABLE_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "preload/core/recent_map.h"
#include "preload/stacks/forward_stacks.h"
#include "preload/stacks/operation.h"
#include "preload/stacks/python_runtime.h"
#include "preload/stacks/source_lines.h"
#include "trace_format/write/writer.h"

namespace vramtrace::preload {

// Interns the calling thread's stacks, defining in the trace whatever is new. It runs under the
// recorder's lock, so a stack that needs a file or the loader gives nothing, and says what it
// needs; see capture.h.
//
// A Python stack that was seen before costs one walk and one lookup, by a 64-bit fingerprint. Among
// a million distinct stacks, the chance that any two are confused is below one in ten million.
class StackTable {
 public:
  explicit StackTable(TraceWriter& writer) : writer_(writer) {}

  // By the address of a call. Nothing stands for one that has yet to be looked up, and a frame with
  // no offset for one that lies in no library.
  using NativeFrames = std::map<const void*, std::optional<records::Frame>>;

  // The thread's Python frames, whose fingerprint is given.
  std::optional<StackId> FindPython(uint64_t fingerprint);
  std::optional<StackId> DefinePython(uint64_t fingerprint, SourceFiles& at_hand);
  // Adds the operation that the thread is running, if any.
  StackId WithOperation(StackId python);
  // Adds `calls`, which are innermost first.
  std::optional<StackId> WithNative(StackId base, std::span<const void* const> calls,
                                    NativeFrames& at_hand);

  // Declares that this thread works for others, as autograd's do, so its stacks continue theirs.
  static void BecomeHelperThread();
  // Makes the calling thread's stack the one that helper threads continue.
  void HandToHelpers(StackId python);
  // The calling thread is making autograd's node of this number.
  void NoteNode(uint64_t node, ForwardCall call) { forward_stacks_.Add(node, call); }
  // The module that made the node which this thread is running; 0 if there is none.
  ModuleId ModuleOfRunningNode() const {
    const Operation* operation = OperationScope::Current();
    return operation != nullptr && operation->node ? forward_stacks_.Of(*operation->node).module
                                                   : 0;
  }

 private:
  using WordPair = std::pair<uint64_t, uint64_t>;

  static constexpr size_t kRecentFrames = size_t{1} << 14;
  static constexpr size_t kRecentStacks = size_t{1} << 16;

  StackId BaseOfThread() const;

  // Zero for a frame that is left out.
  std::optional<FrameId> InternPython(const PythonRuntime& python, const PythonFrame& frame,
                                      SourceFiles& at_hand);
  FrameId InternOperation(const Operation& operation);
  FrameId InternNative(const records::Frame& frame);
  StackId Push(StackId caller, FrameId frame);

  TraceWriter& writer_;
  SourceCache sources_;
  RecentMap<uint64_t, kRecentFrames> frames_by_content_;  // By a hash.
  RecentMap<WordPair, kRecentFrames> operations_;
  RecentMap<uint64_t, kRecentStacks> stacks_;

  StackId helpers_stack_ = 0;
  ForwardStacks forward_stacks_;

  // Dropped when a library is unloaded, since another may take its addresses.
  uint64_t unload_epoch_ = 0;
  RecentMap<uint64_t, kRecentFrames> native_frames_;

  // These hold addresses of code objects, so they are dropped when the epoch changes.
  uint64_t code_epoch_ = 0;
  RecentMap<WordPair, kRecentFrames> python_frames_;
  RecentMap<uint64_t, kRecentStacks / 2> by_fingerprint_;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_STACKS_STACK_TABLE_H_
