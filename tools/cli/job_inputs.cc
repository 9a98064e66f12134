#include "tools/cli/job_inputs.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "tools/base/parallel.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs.h"
#include "tools/import/log/log_reader.h"
#include "tools/model/exit_status.h"

namespace vramtrace {
namespace {

class JobLoader {
 public:
  // Only at Depth::kFull may the files be logs.
  JobLoader(const std::vector<std::string>& paths, Depth depth)
      : paths_(paths), statuses_(paths.size()), depth_(depth), analyzer_(depth) {
    InParallel(paths.size(), [this](size_t number) { statuses_[number] = Read(number); });
    traces = std::move(analyzer_).Finish();
    if (!logs_.empty()) {
      logs::LogReader reader;
      for (auto& [number, file] : logs_) statuses_[number] = reader.Read(file);
      JobAnalyzer of_log;
      of_log.Add(0, std::move(reader).Finish());
      log = std::move(of_log).Finish();
    }
    for (size_t number = 0; number < paths.size(); ++number) {
      if (!statuses_[number].ok()) WarnUnreadable(paths[number], statuses_[number]);
    }
  }

  bool is_whole() const { return std::ranges::all_of(statuses_, &absl::Status::ok); }

  AnalyzedJob traces;
  std::optional<AnalyzedJob> log;

 private:
  absl::Status Read(size_t number) {
    absl::StatusOr<Input> input = OpenInput(paths_[number]);
    if (!input.ok()) return input.status();
    if (input->kind == InputKind::kLog && depth_ == Depth::kFull) {
      const std::scoped_lock lock(mutex_);
      logs_.emplace(number, std::move(input->file));
      return absl::OkStatus();
    }
    auto trace = OpenEvents(*std::move(input));
    if (!trace.ok()) return trace.status();
    analyzer_.Add(number, *std::move(trace));
    return absl::OkStatus();
  }

  const std::vector<std::string>& paths_;
  std::vector<absl::Status> statuses_;
  Depth depth_;
  JobAnalyzer analyzer_;
  std::mutex mutex_;
  std::map<size_t, InputFile> logs_;  // They are read in order, afterwards.
};

// Empty if an input is a folder with nothing to read, which is reported.
std::vector<std::string> PathsOf(const std::vector<std::string>& inputs) {
  std::vector<std::string> paths;
  for (const std::string& input : inputs) {
    const absl::StatusOr<std::vector<std::string>> files = FilesOf(input);
    if (!files.ok()) {
      WarnUnreadable(input, files.status());
      return {};
    }
    paths.insert(paths.end(), files->begin(), files->end());
  }
  return paths;
}

}  // namespace

std::optional<AnalyzedJob> ReadJob(const std::vector<std::string>& inputs) {
  const std::vector<std::string> paths = PathsOf(inputs);
  JobLoader loader(paths, Depth::kFull);
  const std::vector<Diagnosis>& processes = loader.traces.answer.processes;
  const bool has_failure = !processes.empty() && SeverityOf(processes.front()) < Severity::kCrash;
  if (loader.log) {
    const bool has_log_failure = loader.log->answer.processes.front().failure.has_value();
    if (processes.empty() || (has_log_failure && !has_failure)) {
      if (!loader.is_whole() && !has_log_failure) return std::nullopt;
      if (!processes.empty()) Warn("only the log shows a failure, so this explains the log");
      return std::move(loader.log);
    }
    Warn("the log is left out, since a trace or a snapshot shows more");
  }
  if (processes.empty() || (!loader.is_whole() && !has_failure)) return std::nullopt;
  return std::move(loader.traces);
}

Answer DiagnoseAll(const std::vector<std::string>& paths) {
  return JobLoader(paths, Depth::kFull).traces.answer;
}

std::optional<SelectedTrace> SelectTrace(const std::string& input) {
  const std::vector<std::string> paths = PathsOf({input});
  JobLoader loader(paths, Depth::kPeaks);
  if (paths.empty() || !loader.is_whole()) return std::nullopt;
  Diagnosis& lead = loader.traces.answer.processes.front();
  if (paths.size() > 1) Warn(absl::StrCat("of ", paths.size(), " processes, this is ", lead.path));
  return SelectedTrace{std::move(loader.traces.lead_trace), std::move(lead)};
}

}  // namespace vramtrace
