#ifndef VRAMTRACE_PRELOAD_STACKS_STACK_TABLE_H_
#define VRAMTRACE_PRELOAD_STACKS_STACK_TABLE_H_

#include <tsl/robin_map.h>

#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>

#include "preload/stacks/forward_stacks.h"
#include "preload/stacks/operation.h"
#include "preload/stacks/python_runtime.h"
#include "preload/stacks/source_lines.h"
#include "trace_format/hash.h"
#include "trace_format/writer.h"

namespace vramtrace::preload {

// Captures the calling thread's stack and interns it, defining in the trace whatever is new.
//
// A Python stack that was seen before costs one walk and one lookup, by a 64-bit fingerprint. Among
// a million distinct stacks, the chance that any two are confused is below one in ten million.
class StackTable {
 public:
  explicit StackTable(TraceWriter& writer) : writer_(writer) {}

  // The thread's Python frames, and the operation that it is running, if any.
  StackId Current();
  // Its Python frames alone.
  StackId Python();
  // The thread's machine frames on top of `base`: all of them, or those inside its Python frames.
  StackId Native(StackId base);
  // Just the one machine frame.
  StackId Call(const void* address) { return Push(0, InternNative(address)); }

  // Declares that this thread works for others, as autograd's do, so its stacks continue theirs.
  static void BecomeHelperThread();
  // Makes the calling thread's stack the one that helper threads continue.
  void HandToHelpers();
  // The calling thread is making autograd's node of this number.
  void NoteNode(uint64_t node) { forward_stacks_.Add(node, Python()); }

 private:
  using WordPair = std::pair<uint64_t, uint64_t>;

  // Just `base` if the thread has no Python frames.
  StackId Python(StackId base);

  // Zero for a frame that is left out.
  FrameId InternPython(const PythonRuntime& python, const PythonFrame& frame);
  FrameId InternNative(const void* call);
  FrameId InternOperation(const Operation& operation);
  FrameId InternByContent(define::Frame frame);
  StackId Push(StackId caller, FrameId frame);

  TraceWriter& writer_;
  SourceLines sources_;
  std::unordered_map<std::string, FrameId> frames_by_content_;
  tsl::robin_map<WordPair, FrameId, WordHash> operations_;
  tsl::robin_map<uint64_t, StackId, WordHash> stacks_;

  StackId helpers_stack_ = 0;
  ForwardStacks forward_stacks_;

  // Dropped when a library is unloaded, since another may take its addresses.
  uint64_t unloads_ = 0;
  tsl::robin_map<uint64_t, FrameId, WordHash> native_frames_;

  // These hold addresses of code objects, so they are dropped when the epoch changes.
  uint64_t code_epoch_ = 0;
  tsl::robin_map<WordPair, FrameId, WordHash> python_frames_;
  tsl::robin_map<uint64_t, StackId, WordHash> by_fingerprint_;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_STACKS_STACK_TABLE_H_
