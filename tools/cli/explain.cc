
#include <optional>

#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/diagnose/diagnose.h"
#include "tools/import/log/answer.h"
#include "tools/import/log/log_reader.h"
#include "tools/render/json.h"
#include "tools/render/log_json.h"
#include "tools/render/log_text.h"
#include "tools/render/text.h"

namespace vramtrace {
namespace {

// All that the inputs say. Logs are read as one, since a job's may be in several files.
class Job {
 public:
  void Add(const std::string& path) {
    if (const absl::Status status = Read(path); !status.ok()) {
      SayUnreadable(path, status);
      is_whole_ = false;
    }
  }

  // Nothing if a file that could not be read may be the one with the failure.
  std::optional<std::string> Answer(bool as_json) && {
    ConcludeJob(processes_);
    const bool has_failure = !processes_.empty() && processes_.front().failure;
    if (has_logs_) {
      const logs::Answer log = logs::Conclude(std::move(logs_).Finish());
      const bool has_log_failure = log.diagnosis.failure.has_value();
      if (processes_.empty() || (has_log_failure && !has_failure)) {
        if (!is_whole_ && !has_log_failure) return std::nullopt;
        if (!processes_.empty()) Say("only the log shows a failure, so this explains the log");
        return as_json ? RenderLogJson(log) : RenderLogText(log);
      }
      Say("the log is left out, since a trace or a snapshot shows more");
    }
    if (processes_.empty() || (!is_whole_ && !has_failure)) return std::nullopt;
    return as_json ? RenderJson(processes_) : RenderText(processes_);
  }

 private:
  absl::Status Read(const std::string& path) {
    absl::StatusOr<Input> input = OpenInput(path);
    if (!input.ok()) return input.status();
    if (input->kind == InputKind::kLog) {
      has_logs_ = true;
      return logs_.Read(input->file);
    }
    const auto trace = OpenEvents(*std::move(input));
    if (trace.ok()) processes_.push_back(Diagnose(**trace));
    return trace.status();
  }

  std::vector<Diagnosis> processes_;
  logs::LogReader logs_;
  bool has_logs_ = false;
  bool is_whole_ = true;
};

}  // namespace

int Explain(const ExplainOptions& options) {
  Job job;
  for (const std::string& input : options.inputs) {
    const absl::StatusOr<std::vector<std::string>> paths = FilesOf(input);
    if (!paths.ok()) {
      SayUnreadable(input, paths.status());
      return kExitBadInput;
    }
    for (const std::string& path : *paths) job.Add(path);
  }
  const std::optional<std::string> answer = std::move(job).Answer(options.json);
  return answer ? Print(*answer) : kExitBadInput;
}

}  // namespace vramtrace
