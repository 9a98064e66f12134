#ifndef VRAMTRACE_TOOLS_REPORT_REPORT_PAGE_H_
#define VRAMTRACE_TOOLS_REPORT_REPORT_PAGE_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/base/byte_sink.h"

// One HTML file: the page, the charting library, and data.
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

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPORT_REPORT_PAGE_H_
