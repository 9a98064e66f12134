#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/cli/job_inputs.h"
#include "tools/cli/output_file.h"
#include "tools/report/device_report.h"
#include "tools/report/dump_snapshot.h"
#include "tools/base/parallel.h"
#include "tools/render/log_text.h"
#include "tools/report/report_data.h"
#include "tools/report/report_page.h"
#include "tools/render/text.h"

namespace vramtrace {
namespace {

constexpr const char* kDefaultOutput = "vramtrace-report.html";

SiteId SiteOfRequest(const Diagnosis& process, SiteTable& table) {
  return process.failure ? table.Add(process.failure->site) : 0;
}

void WritePage(const logs::Answer& answer, const ByteSink& sink) {
  SiteTable table;
  const std::optional<MemorySnapshot> picture = SnapshotOfDump(answer, table);
  const std::vector parts = {
      Pack(RenderLogViewData(answer, picture, SiteOfRequest(answer.diagnosis, table)))};
  const View view{&answer.diagnosis};
  WriteReportPage(Pack(RenderJobData(RenderLogText(answer), {&view, 1}, table)), {&parts, 1}, sink);
}

// The verdict's device comes first.
std::vector<DeviceReport> DeviceReportsOf(const Diagnosis& process, std::unique_ptr<TraceReader> trace,
                            size_t thinning, SiteTable& table) {
  if (!trace) {
    auto reopened = OpenEvents(process.path);
    if (!reopened.ok()) {
      WarnUnreadable(process.path, reopened.status());
      return {};
    }
    trace = *std::move(reopened);
  }
  std::vector<DeviceReport> reports = BuildDeviceReports(*trace, process, thinning, table);
  std::ranges::stable_partition(reports, [&process](const DeviceReport& report) {
    return process.peak && process.peak->ordinal == report.device.ordinal;
  });
  return reports;
}

std::vector<std::vector<Packed>> PackViews(const std::vector<View>& views) {
  std::vector<std::vector<Packed>> packed(views.size());
  std::vector<std::pair<size_t, size_t>> parts;
  for (size_t view = 0; view < views.size(); ++view) {
    packed[view].resize(CountParts(views[view]));
    for (size_t part = 0; part < packed[view].size(); ++part) parts.emplace_back(view, part);
  }
  InParallel(parts.size(), [&](size_t number) {
    const auto [view, part] = parts[number];
    packed[view][part] = Pack(RenderViewData(views[view], part));
  });
  return packed;
}

void WritePage(Findings findings, const ByteSink& sink) {
  const std::vector<Diagnosis>& processes = findings.processes;
  std::vector<std::vector<DeviceReport>> reports(processes.size());
  std::vector<SiteTable> tables(processes.size());
  // The process that explains the job is shown in full, and the others share as much room again.
  const auto thinning_of = [&processes](size_t i) { return i == 0 ? 1 : processes.size() - 1; };
  InParallel(processes.size(), [&](size_t i) {
    reports[i] = DeviceReportsOf(processes[i], i == 0 ? std::move(findings.lead_trace) : nullptr,
                         thinning_of(i), tables[i]);
  });

  SiteTable table;
  std::vector<View> views;
  for (size_t i = 0; i < processes.size(); ++i) {
    const std::vector<SiteId> numbers = table.Merge(std::move(tables[i]));
    const View view{&processes[i], nullptr, SiteOfRequest(processes[i], table), thinning_of(i) > 1};
    if (reports[i].empty()) views.push_back(view);
    for (DeviceReport& report : reports[i]) {
      RenumberSites(report, numbers);
      views.emplace_back(view).report = &report;
    }
  }
  WriteReportPage(Pack(RenderJobData(RenderText(processes), views, table)), PackViews(views), sink);
}

}  // namespace

int Report(const ReportOptions& options) {
  const std::string output = options.output.value_or(kDefaultOutput);
  const int status = WriteOutput(output, kReportSignature, [&options](const ByteSink& sink) {
    std::optional<JobAnswer> job = ReadJob({options.input});
    if (!job) return kExitBadInput;
    job->log ? WritePage(*job->log, sink) : WritePage(std::move(job->findings), sink);
    return 0;
  });
  if (status == 0 && output != "-") Warn(absl::StrCat("wrote ", output));
  return status;
}

}  // namespace vramtrace
