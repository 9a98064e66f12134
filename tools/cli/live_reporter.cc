#include "tools/cli/live_reporter.h"

#include <utility>

#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/analysis/analyze.h"
#include "tools/model/exit_status.h"
#include "tools/render/text.h"

namespace vramtrace {
namespace {

// A job that finds its batch size by failing must not fill its log with us.
constexpr int kMostFailures = 20;

}  // namespace

void LiveReporter::operator()(const std::string& path) {
  Told& told = told_[path];
  const auto trace = OpenEvents(path);
  if (!trace.ok()) return;
  const bool is_running = (*trace)->coverage() != Coverage::kFinished;
  if (is_running && told.count >= kMostFailures) return;
  Diagnosis diagnosis = Examine(**trace);
  BlameOomKiller(diagnosis);
  const auto failure =
      diagnosis.failure ? std::optional(diagnosis.failure->at.event) : std::nullopt;
  const bool has_died =
      HostOomOf(diagnosis) != nullptr || (diagnosis.ending && diagnosis.ending->has_signal());
  if (std::exchange(told.failure, failure) == failure && !has_died) return;
  ++told.count;
  PrintStderr(RenderLiveReport(diagnosis));
}

}  // namespace vramtrace
