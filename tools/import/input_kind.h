#ifndef VRAMTRACE_TOOLS_IMPORT_INPUT_KIND_H_
#define VRAMTRACE_TOOLS_IMPORT_INPUT_KIND_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "trace_format/read/input_file.h"

namespace vramtrace {

enum class InputKind : uint8_t { kTrace, kSnapshot, kLog };

// Goes by the first bytes, never by the name. If it is none of these, the error says what it is.
absl::StatusOr<InputKind> KindOf(const InputFile& file);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_IMPORT_INPUT_KIND_H_
