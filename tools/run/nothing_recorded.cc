#include "tools/run/nothing_recorded.h"

#include <array>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace vramtrace {
namespace {

struct Escape {
  const char* programs;  // Each between spaces.
  const char* advice;
};

constexpr std::array kEscapes = {
    Escape{
        " docker podman nerdctl docker-compose apptainer singularity enroot ",
        "runs the job in a container, out of the recorder's reach. Mount vramtrace's bin and lib "
        "folders into the container, and put `vramtrace run` before the command inside it."},
    Escape{" ssh kubectl sbatch qsub bsub ray ",
           "hands the job to processes that are already running, or elsewhere. Put `vramtrace run` "
           "before the command that they run, or start the cluster's workers under it."},
    Escape{" sudo su doas ", "drops LD_PRELOAD. Put `vramtrace run` after it."},
};

}  // namespace

std::string WhyNothingWasRecorded(std::span<char*> command, const std::string& folder,
                                  const std::set<int>& errors) {
  if (!errors.empty()) {
    return absl::StrCat("The job used the GPU, but its trace could not be written in ", folder,
                        ": ", std::strerror(*errors.begin()), ".");
  }
  const char* disable = std::getenv("VRAMTRACE_DISABLE");
  if (disable != nullptr && *disable != '\0' && std::string_view(disable) != "0") {
    return "VRAMTRACE_DISABLE is set. Unset it to record.";
  }
  const std::string path = command.front();
  const std::string program = path.substr(path.rfind('/') + 1);
  for (const Escape& escape : kEscapes) {
    if (absl::StrContains(escape.programs, absl::StrCat(" ", program, " "))) {
      return absl::StrCat("`", program, "` ", escape.advice);
    }
  }
  return "Neither this command nor a child of it was seen to allocate GPU memory. If the work ran "
         "in a container, on another machine or on a cluster that was already up, put "
         "`vramtrace run` before the command that starts it there. Do the same if the job clears "
         "its environment or starts a setuid program, which drop LD_PRELOAD.";
}

}  // namespace vramtrace
