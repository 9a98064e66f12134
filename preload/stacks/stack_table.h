#ifndef VRAMTRACE_PRELOAD_STACKS_STACK_TABLE_H_
#define VRAMTRACE_PRELOAD_STACKS_STACK_TABLE_H_

#include <tsl/robin_map.h>

#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>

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

  // The thread's Python frames on top of `base`; just `base` if it has none.
  StackId Python(StackId base);

  // The thread's machine frames, as offsets within their files.
  StackId Native();

 private:
  using WordPair = std::pair<uint64_t, uint64_t>;

  // Zero for a frame that is left out.
  FrameId InternPython(const PythonRuntime& python, const PythonFrame& frame);
  FrameId InternNative(const void* call);
  FrameId InternByContent(define::Frame frame);
  StackId Push(StackId caller, FrameId frame);

  TraceWriter& writer_;
  SourceLines sources_;
  std::unordered_map<std::string, FrameId> frames_by_content_;
  tsl::robin_map<uint64_t, FrameId, WordHash> native_frames_;
  tsl::robin_map<uint64_t, StackId, WordHash> stacks_;

  // These hold addresses of code objects, so they are dropped when the epoch changes.
  uint64_t code_epoch_ = 0;
  tsl::robin_map<WordPair, FrameId, WordHash> python_frames_;
  tsl::robin_map<uint64_t, StackId, WordHash> by_fingerprint_;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_STACKS_STACK_TABLE_H_
