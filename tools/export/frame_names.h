#ifndef VRAMTRACE_TOOLS_EXPORT_FRAME_NAMES_H_
#define VRAMTRACE_TOOLS_EXPORT_FRAME_NAMES_H_

#include <cstdint>
#include <string>

#include "trace_format/read/catalog.h"

namespace vramtrace::exports {

// Any kind of frame, in the terms that other tools have. The texts are printable.
struct FrameNames {
  std::string file;
  std::string function;
  uint32_t line = 0;
};

// `symbol` may be null.
FrameNames NamesOf(const proto::Frame& frame, const proto::Symbol* symbol);

}  // namespace vramtrace::exports

#endif  // VRAMTRACE_TOOLS_EXPORT_FRAME_NAMES_H_
