#ifndef VRAMTRACE_TOOLS_REPORT_REPORT_H_
#define VRAMTRACE_TOOLS_REPORT_REPORT_H_

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/base/byte_sink.h"
#include "tools/diagnose/job_analyzer.h"
#include "tools/model/fit_result.h"
#include "trace_format/read/reader.h"

namespace vramtrace {

// Every report starts with this.
inline constexpr std::string_view kReportSignature =
    "<!DOCTYPE html>\n<!-- Written by vramtrace report. -->\n";

// Data is compressed and encoded, so no text of the job's is ever read as markup.
struct Packed {
  std::string base64;
};
Packed Pack(std::string_view json);

// Each view is a list of parts.
void WriteReportPage(const Packed& job, std::span<const std::vector<Packed>> views,
                     const ByteSink& sink);

// Opens a process's trace again; null if it cannot. Any thread may call it.
using Reopen = std::function<std::unique_ptr<TraceReader>(const std::string& path)>;

// With `fit`, that answer leads, and `job` is its simulation, which may have no process.
void WriteReport(AnalyzedJob job, const Reopen& reopen, const ByteSink& sink,
                 const FitAnswer* fit = nullptr);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPORT_REPORT_H_
