#include "tools/report/report.h"

#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs.h"
#include "tools/cli/job_inputs.h"
#include "tools/cli/output_file.h"
#include "tools/cli/progress_bar.h"

namespace vramtrace {
namespace {

struct ReportOptions {
  std::string input;
  std::optional<std::string> output;
};

constexpr const char* kDefaultOutput = "vramtrace-report.html";

int Report(const ReportOptions& options) {
  const std::string output = options.output.value_or(kDefaultOutput);
  const ProgressBar bar({options.input});
  const int status = WriteOutput(output, kReportSignature, [&](const ByteSink& sink) {
    std::optional<AnalyzedJob> job = ReadJob({options.input});
    if (!job) return kExitBadInput;
    WriteReport(*std::move(job), ReopenTrace, sink);
    return 0;
  });
  if (status == 0 && output != "-") Warn(absl::StrCat("wrote ", output));
  return status;
}

}  // namespace

Command AddReport(CLI::App& app) {
  static ReportOptions options;
  CLI::App* command = app.add_subcommand("report", "Draw the memory in one HTML file");
  command->add_option("INPUT", options.input, "Anything that `explain` takes")->required();
  command->add_option("-o,--output", options.output, "The file to write")->type_name("FILE");
  command->footer("Example:\n  vramtrace report traces/ -o oom.html");
  return {command, [] { return Report(options); }};
}

}  // namespace vramtrace
