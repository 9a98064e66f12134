#ifndef VRAMTRACE_TRACE_FORMAT_READ_COMMITTED_STATE_H_
#define VRAMTRACE_TRACE_FORMAT_READ_COMMITTED_STATE_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "trace_format/read/input_file.h"
#include "trace_format/layout.h"

// The first steps of both readers.
namespace vramtrace {

// Fails, with words for the user, unless this is a trace that we can read.
absl::StatusOr<Header> ParseHeader(const std::string& bytes);
inline absl::StatusOr<Header> ReadHeader(const InputFile& file) {
  return ParseHeader(file.Read(0, Header::kSize));
}

// Nothing unless the trace has a spool on this node.
std::optional<InputFile> OpenSpool(const std::string& trace_path);

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_READ_COMMITTED_STATE_H_
