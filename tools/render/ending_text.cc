#include "tools/render/ending_text.h"

#include <cstring>

#include "absl/strings/str_cat.h"
#include "tools/render/format.h"

namespace vramtrace {

using absl::StrCat;

std::string FormatProcess(const Diagnosis& diagnosis) {
  if (diagnosis.process.pid() == 0) return diagnosis.process.program();  // A snapshot names none.
  return StrCat(diagnosis.process.program(), " (",
                diagnosis.rank ? StrCat("rank ", *diagnosis.rank, ", ") : "", "pid ",
                diagnosis.process.pid(), " on ", diagnosis.process.host(), ")");
}

std::string HowItEnded(const Diagnosis& diagnosis) {
  const auto& ending = diagnosis.ending;
  if (diagnosis.coverage == Coverage::kStillRunning) return "is still running";
  if (ending && ending->has_exit_code()) return StrCat("exited with status ", ending->exit_code());
  if (ending && ending->has_signal()) {
    return StrCat("was killed by signal ", ending->signal(), " (", strsignal(ending->signal()),
                  ")");
  }
  return "has no recorded exit";
}

std::vector<std::string> HostOomLines(const Diagnosis& diagnosis, const proto::HostOom& kill) {
  const bool is_self = kill.victim() == diagnosis.process.pid();
  return {"Out of memory on the host: host_oom.",
          StrCat("The kernel's OOM killer ended ",
                 is_self ? "this process" : StrCat("its child, pid ", kill.victim()),
                 kill.limit_bytes() != 0 ? StrCat("; the job's cgroup may have ",
                                                  FormatBytes(kill.limit_bytes()), " of RAM")
                                         : "",
                 ".")};
}

std::string NotTheGpuLine(const Diagnosis& diagnosis) {
  const auto& peak = diagnosis.peak;
  return StrCat(
      "GPU memory was not the cause of its death: no request was refused",
      peak ? StrCat(", and it held at most ",
                    FormatBytes(std::max(peak->driver.bytes, peak->peaks.reserved.bytes)))
           : "",
      peak && peak->total_bytes ? StrCat(" of the GPU's ", FormatBytes(*peak->total_bytes)) : "",
      ".");
}

}  // namespace vramtrace
