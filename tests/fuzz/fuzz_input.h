#ifndef VRAMTRACE_TESTS_FUZZ_FUZZ_INPUT_H_
#define VRAMTRACE_TESTS_FUZZ_FUZZ_INPUT_H_

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "tools/analysis/analyze.h"
#include "tools/render/json.h"
#include "tools/render/text.h"
#include "trace_format/read/input_file.h"

namespace vramtrace {

inline InputFile FileWith(const uint8_t* bytes, size_t size) {
  const int descriptor = memfd_create("input", 0);
  if (write(descriptor, bytes, size) != static_cast<ssize_t>(size)) std::abort();
  InputFile file = InputFile::Open("/proc/self/fd/" + std::to_string(descriptor)).value();
  close(descriptor);
  return file;
}

// Whatever a reader accepts has to be explained too.
inline void ExplainFully(TraceReader& trace) {
  std::vector<Diagnosis> processes = {Diagnose(trace)};
  ConcludeJob(processes);
  if (RenderText(processes).empty() || RenderJson(processes).empty()) std::abort();
}

}  // namespace vramtrace

#endif  // VRAMTRACE_TESTS_FUZZ_FUZZ_INPUT_H_
