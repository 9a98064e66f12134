#ifndef VRAMTRACE_TESTS_FUZZ_FUZZ_INPUT_H_
#define VRAMTRACE_TESTS_FUZZ_FUZZ_INPUT_H_

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "tools/cli/inputs.h"
#include "tools/diagnose/job_analyzer.h"
#include "tools/render/json.h"
#include "tools/render/lines.h"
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
template <typename Input>
void ExplainFully(Input input) {
  JobAnalyzer analyzer;
  analyzer.Add(0, std::move(input));
  const Answer answer = std::move(analyzer).Finish().answer;
  if (JoinLines(RenderText(answer).Whole()).empty() || RenderJson(answer).empty()) std::abort();
}

}  // namespace vramtrace

#endif  // VRAMTRACE_TESTS_FUZZ_FUZZ_INPUT_H_
