#include "tools/cli/subject.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/diagnose/diagnose.h"

namespace vramtrace {

std::optional<Subject> OpenSubject(const std::string& input) {
  const std::vector<std::string> paths =
      std::filesystem::is_directory(input) ? ListTraces(input) : std::vector{input};
  std::optional<Subject> lead;
  for (const std::string& path : paths) {
    auto trace = TraceReader::Open(path);
    if (!trace.ok()) {
      Say(absl::StrCat(path, ": ", trace.status().message()));
      return std::nullopt;
    }
    Diagnosis measures = Measure(**trace);
    if (!lead || Precedes(measures, lead->measures))
      lead = {*std::move(trace), std::move(measures)};
  }
  if (lead && paths.size() > 1) {
    Say(absl::StrCat("of ", paths.size(), " processes, this is ", lead->measures.path));
  }
  return lead;
}

}  // namespace vramtrace
