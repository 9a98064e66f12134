#include "tools/analysis/trace_pass.h"

#include <map>
#include <mutex>
#include <utility>

namespace vramtrace {
namespace {

// In bytes of input files.
struct Work {
  struct File {
    uint64_t bytes = 0;
    bool is_counted_ahead = false;
  };

  std::mutex mutex;
  std::map<std::string, File> foreseen;
  uint64_t total = 0;
  uint64_t done = 0;
};

Work& AllWork() {
  static Work work;
  return work;
}

}  // namespace

TracePass::TracePass(const TraceReader& trace) : trace_(trace), bytes_(trace.header().chunks_end) {
  Work& work = AllWork();
  const std::scoped_lock lock(work.mutex);
  if (const auto file = work.foreseen.find(trace.path()); file != work.foreseen.end()) {
    bytes_ = file->second.bytes;
    if (std::exchange(file->second.is_counted_ahead, false)) return;
  }
  work.total += bytes_;
}

TracePass::~TracePass() { CountTo(bytes_); }

void TracePass::Reach(size_t part) { CountTo(bytes_ * part / trace_.parts().size()); }

void TracePass::CountTo(uint64_t bytes) {
  const std::scoped_lock lock(AllWork().mutex);
  AllWork().done += bytes - counted_;
  counted_ = bytes;
}

void TracePass::Foresee(const std::string& path, uint64_t bytes) {
  Work& work = AllWork();
  const std::scoped_lock lock(work.mutex);
  if (work.foreseen.emplace(path, Work::File{bytes, true}).second) work.total += bytes;
}

std::optional<double> TracePass::FractionDone() {
  Work& work = AllWork();
  const std::scoped_lock lock(work.mutex);
  if (work.done == 0 || work.done >= work.total) return std::nullopt;
  return static_cast<double>(work.done) / static_cast<double>(work.total);
}

}  // namespace vramtrace
