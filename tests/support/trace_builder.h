#ifndef VRAMTRACE_TESTS_SUPPORT_TRACE_BUILDER_H_
#define VRAMTRACE_TESTS_SUPPORT_TRACE_BUILDER_H_

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "trace_format/read/reader.h"
#include "trace_format/write/writer.h"

namespace vramtrace {

// A path that is free at first, and again at the end of the test.
class ScratchFile {
 public:
  ScratchFile() {
    static int count = 0;
    path_ = testing::TempDir() + "vramtrace-test-" + std::to_string(getpid()) + "-" +
            std::to_string(count++);
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() {
    unlink(path_.c_str());
    unlink(SpoolPathBeside(path_).c_str());
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

// Writes a trace by hand. Events come from the main thread unless `origin` is changed.
class TraceBuilder {
 public:
  static constexpr uint32_t kPid = 100;

  explicit TraceBuilder(const TraceWriter::Options& options = {})
      : writer_(file_.path(), {.pid = kPid, .host = "elsewhere"}, options) {}

  records::Origin origin{.layer = proto::POOL, .api = "PyTorch", .thread = kPid};

  TraceWriter& writer() { return writer_; }
  const std::string& path() const { return file_.path(); }

  StackId Stack(const std::string& file, uint32_t line, StackId caller = 0) {
    return writer_.Define(
        records::Stack{writer_.Define(records::Frame{.file = file, .line = line}), caller});
  }

  Event Add(proto::Kind kind, uint64_t address, uint64_t size, StackId stack = 0,
            uint64_t extra = 0) {
    if (origin != defined_) defined_id_ = writer_.Define(defined_ = origin);
    const Event event{.index = events_,
                      .time_us = static_cast<int64_t>(events_ * 3),
                      .address = address,
                      .size = size,
                      .extra = extra,
                      .origin = defined_id_,
                      .stack = stack,
                      .kind = kind,
                      .pool_index = writer_.IndexOf(origin),
                      .device = static_cast<uint8_t>(origin.device),
                      .memory = static_cast<uint8_t>(origin.memory)};
    writer_.Append(event);
    ++events_;
    return event;
  }

  std::unique_ptr<TraceReader> Open() const { return TraceReader::Open(path()).value(); }

 private:
  ScratchFile file_;
  TraceWriter writer_;
  records::Origin defined_;
  OriginId defined_id_ = 0;
  uint64_t events_ = 0;
};

inline std::vector<Event> AllEvents(TraceReader& trace) {
  std::vector<Event> all;
  std::vector<Event> events;
  for (size_t part = 0; part < trace.parts().size(); ++part) {
    if (!trace.parts()[part].is_checkpoint() && trace.Read(part, events)) {
      all.insert(all.end(), events.begin(), events.end());
    }
  }
  return all;
}

}  // namespace vramtrace

#endif  // VRAMTRACE_TESTS_SUPPORT_TRACE_BUILDER_H_
