#include "tools/cli/subject.h"

#include <algorithm>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/analysis/analyze.h"
#include "tools/model/exit_status.h"
#include "tools/base/parallel.h"

namespace vramtrace {

std::optional<SelectedTrace> SelectTrace(const std::string& input) {
  const absl::StatusOr<std::vector<std::string>> paths = FilesOf(input);
  if (!paths.ok()) {
    WarnUnreadable(input, paths.status());
    return std::nullopt;
  }
  std::vector<absl::Status> statuses(paths->size());
  std::mutex mutex;
  std::optional<SelectedTrace> lead;
  size_t leads_place = 0;
  InParallel(paths->size(), [&](size_t place) {
    auto trace = OpenEvents((*paths)[place]);
    statuses[place] = trace.status();
    if (!trace.ok()) return;
    Diagnosis measures = Measure(**trace);
    const std::scoped_lock lock(mutex);
    if (lead && !Displaces(measures, place, lead->measures, leads_place)) return;
    lead = {*std::move(trace), std::move(measures)};
    leads_place = place;
  });
  if (const auto bad = std::ranges::find_if_not(statuses, &absl::Status::ok);
      bad != statuses.end()) {
    WarnUnreadable((*paths)[bad - statuses.begin()], *bad);
    return std::nullopt;
  }
  if (lead && paths->size() > 1) {
    Warn(absl::StrCat("of ", paths->size(), " processes, this is ", lead->measures.path));
  }
  return lead;
}

}  // namespace vramtrace
