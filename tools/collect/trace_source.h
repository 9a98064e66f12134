#ifndef VRAMTRACE_TOOLS_COLLECT_TRACE_SOURCE_H_
#define VRAMTRACE_TOOLS_COLLECT_TRACE_SOURCE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tools/collect/child.h"
#include "trace_format/read/committed_state.h"
#include "trace_format/read/input_file.h"

namespace vramtrace {

// The bytes of one trace, wherever it lies. Its writer may be at work. Failures throw.
class TraceSource {
 public:
  using Part = TracePart;

  TraceSource() = default;
  TraceSource(const TraceSource&) = delete;
  TraceSource& operator=(const TraceSource&) = delete;
  virtual ~TraceSource() = default;

  // Gives less than `size` where the file ends, and nothing of a spool that is not there.
  virtual void Stream(Part part, uint64_t offset, uint64_t size, const Sink& sink) = 0;

  std::string Read(Part part, uint64_t offset, uint64_t size) {
    std::string bytes;
    if (size != 0) Stream(part, offset, size, [&bytes](std::string_view piece) { bytes += piece; });
    return bytes;
  }
};

class RemoteTrace : public TraceSource {
 public:
  // Stays the same while the file only grows, and changes when another takes its name.
  virtual std::string Identity() const = 0;
  // If not, any two reads may reach different files.
  virtual bool IsHeldOpen() const = 0;
};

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

#endif  // VRAMTRACE_TOOLS_COLLECT_TRACE_SOURCE_H_
