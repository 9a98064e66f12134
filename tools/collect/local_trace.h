#ifndef VRAMTRACE_TOOLS_COLLECT_LOCAL_TRACE_H_
#define VRAMTRACE_TOOLS_COLLECT_LOCAL_TRACE_H_

#include <optional>
#include <string>

#include "tools/collect/trace_source.h"
#include "trace_format/read/input_file.h"

namespace vramtrace {

// A trace on this machine, held open.
class LocalTrace : public TraceSource {
 public:
  explicit LocalTrace(const std::string& path);

  void Stream(Part part, uint64_t offset, uint64_t size, const Sink& sink) override;

 private:
  InputFile trace_;
  std::optional<InputFile> spool_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_COLLECT_LOCAL_TRACE_H_
