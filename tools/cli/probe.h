#ifndef VRAMTRACE_TOOLS_CLI_PROBE_H_
#define VRAMTRACE_TOOLS_CLI_PROBE_H_

#include <optional>
#include <string>
#include <vector>

#include "tools/base/scratch_folder.h"
#include "tools/model/diagnosis.h"

namespace vramtrace {

// What became of a small job that was run under the recorder.
struct Probe {
  bool succeeded = false;
  std::string output;
  std::string error;  // Its last line, or why the job did not end well.
  std::optional<Diagnosis> recorded;
};

// Runs jobs one by one, in a temporary folder that goes with it.
class Prober {
 public:
  Prober();
  Probe Run(std::vector<std::string> command);

 private:
  ScratchFolder folder_;
};

// The job that `doctor` runs to try the driver: makes a context and allocates once.
int TouchDriver();

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_PROBE_H_
