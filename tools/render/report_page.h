#ifndef VRAMTRACE_TOOLS_RENDER_REPORT_PAGE_H_
#define VRAMTRACE_TOOLS_RENDER_REPORT_PAGE_H_

#include <string>
#include <string_view>
#include <vector>

#include "tools/render/byte_sink.h"

namespace vramtrace {

// Every report starts with this.
inline constexpr std::string_view kReportSignature =
    "<!DOCTYPE html>\n<!-- Written by vramtrace report. -->\n";

// One HTML file: the page, the charting library, and data. Data is compressed as it is added, and
// is encoded, so no text of the job's is ever read as markup.
class ReportPage {
 public:
  explicit ReportPage(size_t views) : views_(views) {}

  // Each view may be set on a thread of its own.
  void SetView(size_t number, std::string_view json);
  void Write(std::string_view job_json, const ByteSink& sink) const;

 private:
  std::vector<std::string> views_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_REPORT_PAGE_H_
