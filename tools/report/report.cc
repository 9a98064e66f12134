#include "tools/report/report.h"

#include <zlib.h>

#include <algorithm>
#include <new>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/base/parallel.h"
#include "tools/render/fit_text.h"
#include "tools/report/device_report.h"
#include "tools/report/report_data.h"

// ReportPage.cmake makes these two files. The assembler takes a megabyte in at once, where the
// compiler would need seconds for an array.
asm(".pushsection .rodata\n"
    "vramtrace_page: .incbin \"" VRAMTRACE_REPORT_PARTS
    "/page.html\"\n"
    "vramtrace_plotly: .incbin \"" VRAMTRACE_REPORT_PARTS
    "/plotly.base64\"\n"
    "vramtrace_parts_end:\n"
    ".popsection");
extern "C" const char vramtrace_page[], vramtrace_plotly[], vramtrace_parts_end[];

namespace vramtrace {
namespace {

// Browsers can inflate this, and not zstd.
std::string Deflate(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                reinterpret_cast<const Bytef*>(text.data()), text.size(), Z_BEST_SPEED) != Z_OK) {
    throw std::bad_alloc();
  }
  packed.resize(size);
  return packed;
}

std::string Opening(const std::string& id, const char* format = "deflate") {
  return absl::StrCat(R"(<script type="text/plain" id="packed-)", id, R"(" data-format=")", format,
                      R"(">)");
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

}  // namespace

Packed Pack(std::string_view json) { return {absl::Base64Escape(Deflate(json))}; }

void WriteReportPage(const Packed& job, std::span<const std::vector<Packed>> views,
                     const ByteSink& sink) {
  constexpr const char* kClosing = "</script>\n";
  sink(kReportSignature);
  sink({vramtrace_page, vramtrace_plotly});
  sink(Opening("plotly", "gzip"));
  sink({vramtrace_plotly, vramtrace_parts_end});
  sink(kClosing);
  const auto append = [](std::string* text, const Packed& part) { *text += part.base64; };
  for (size_t i = 0; i < views.size(); ++i) {
    sink(absl::StrCat(Opening(absl::StrCat("view-", i)), absl::StrJoin(views[i], " ", append),
                      kClosing));
  }
  sink(absl::StrCat(Opening("job"), job.base64, kClosing, "</body>\n</html>\n"));
}

void WriteReport(AnalyzedJob job, const Reopen& reopen, const ByteSink& sink,
                 const FitAnswer* fit) {
  if (job.answer.processes.empty())
    job.answer.processes.emplace_back().causes = {{CauseKind::kUndetermined}};
  const std::vector<Diagnosis>& processes = job.answer.processes;
  std::vector<std::vector<DeviceReport>> reports(processes.size());
  std::vector<SiteTable> tables(processes.size());
  // The process that explains the job is shown in full, and the others share as much room again.
  const auto thinning_of = [&processes](size_t i) { return i == 0 ? 1 : processes.size() - 1; };
  InParallel(processes.size(), [&](size_t i) {
    const Diagnosis& process = processes[i];
    const std::unique_ptr<TraceReader> trace =
        i == 0 ? std::move(job.lead_trace) : reopen(process.path);
    if (!trace) return;
    reports[i] = BuildDeviceReports(*trace, process, thinning_of(i), tables[i]);
    std::ranges::stable_partition(reports[i], [&process](const DeviceReport& report) {
      return process.main_device && process.main_device->ordinal == report.device.ordinal;
    });
  });

  SiteTable table;
  const std::optional<MemorySnapshot> dump = SnapshotOfDump(processes.front(), table);
  std::vector<View> views;
  for (size_t i = 0; i < processes.size(); ++i) {
    const std::vector<SiteId> numbers = table.Merge(std::move(tables[i]));
    const std::optional<Failure>& failure = processes[i].failure;
    const View view{&processes[i], nullptr, failure ? table.Add(failure->site) : 0,
                    thinning_of(i) > 1, dump ? &*dump : nullptr};
    if (reports[i].empty()) views.push_back(view);
    for (DeviceReport& report : reports[i]) {
      RenumberSites(report, numbers);
      views.emplace_back(view).report = &report;
    }
  }
  const AnswerText text =
      fit != nullptr ? AnswerText{RenderText(*fit), {}} : RenderText(job.answer);
  WriteReportPage(Pack(RenderJobData(text, views, table, fit)), PackViews(views), sink);
}

}  // namespace vramtrace
