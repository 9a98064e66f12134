#include "tools/cli/job_inputs.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/diagnose/job_analyzer.h"
#include "tools/model/exit_status.h"
#include "tools/import/log/log_reader.h"
#include "tools/base/parallel.h"

namespace vramtrace {
namespace {

class Intake {
 public:
  explicit Intake(const std::vector<std::string>& paths) : paths_(paths), statuses_(paths.size()) {
    InParallel(paths.size(), [this](size_t number) { statuses_[number] = Read(number); });
    findings = std::move(examination_).Finish();

    if (!logs_.empty()) {
      logs::LogReader reader;
      for (auto& [number, file] : logs_) statuses_[number] = reader.Read(file);
      log = logs::Conclude(std::move(reader).Finish());
    }
    for (size_t number = 0; number < paths.size(); ++number) {
      if (!statuses_[number].ok()) WarnUnreadable(paths[number], statuses_[number]);
    }
  }

  bool is_whole() const { return std::ranges::all_of(statuses_, &absl::Status::ok); }

  Findings findings;
  std::optional<logs::Answer> log;

 private:
  absl::Status Read(size_t number) {
    absl::StatusOr<Input> input = OpenInput(paths_[number]);
    if (!input.ok()) return input.status();
    if (input->kind == InputKind::kLog) {
      const std::scoped_lock lock(mutex_);
      logs_.emplace(number, std::move(input->file));
      return absl::OkStatus();
    }
    auto trace = OpenEvents(*std::move(input));
    if (!trace.ok()) return trace.status();
    examination_.Add(number, *std::move(trace));
    return absl::OkStatus();
  }

  const std::vector<std::string>& paths_;
  std::vector<absl::Status> statuses_;
  Examination examination_;
  std::mutex mutex_;
  std::map<size_t, InputFile> logs_;  // They are read in order, afterwards.
};

}  // namespace

std::optional<JobAnswer> ReadJob(const std::vector<std::string>& inputs) {
  std::vector<std::string> paths;
  for (const std::string& input : inputs) {
    const absl::StatusOr<std::vector<std::string>> files = FilesOf(input);
    if (!files.ok()) {
      WarnUnreadable(input, files.status());
      return std::nullopt;
    }
    paths.insert(paths.end(), files->begin(), files->end());
  }
  Intake intake(paths);
  std::vector<Diagnosis>& processes = intake.findings.processes;
  const bool has_failure = !processes.empty() && SeverityOf(processes.front()) < Severity::kCrash;
  if (intake.log) {
    const bool has_log_failure = intake.log->diagnosis.failure.has_value();
    if (processes.empty() || (has_log_failure && !has_failure)) {
      if (!intake.is_whole() && !has_log_failure) return std::nullopt;
      if (!processes.empty()) Warn("only the log shows a failure, so this explains the log");
      return JobAnswer{std::move(intake.log), {}};
    }
    Warn("the log is left out, since a trace or a snapshot shows more");
  }
  if (processes.empty() || (!intake.is_whole() && !has_failure)) return std::nullopt;
  return JobAnswer{std::nullopt, std::move(intake.findings)};
}

std::vector<Diagnosis> DiagnoseAll(const std::vector<std::string>& paths) {
  return Intake(paths).findings.processes;
}

}  // namespace vramtrace
