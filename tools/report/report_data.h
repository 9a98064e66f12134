#ifndef VRAMTRACE_TOOLS_REPORT_REPORT_DATA_H_
#define VRAMTRACE_TOOLS_REPORT_REPORT_DATA_H_

#include <span>
#include <string>

#include "tools/model/fit_result.h"
#include "tools/render/text.h"
#include "tools/report/device_report.h"
#include "tools/report/site_table.h"

// The data of a report, as the scripts in report/ read it. A table is an object of equally long
// columns, which is smaller and quicker to write than a list of objects.
namespace vramtrace {

// One process on one device.
struct View {
  const Diagnosis* process;
  const DeviceReport* report = nullptr;  // Without one, the view is its verdict alone.
  SiteId request = 0;                    // That of the process's failure.
  bool is_thinned = false;
  const MemorySnapshot* dump = nullptr;  // From a log that lists the pool's chunks.
};

// The verdict, the list of views, and the sites that they share. `fit` may be null.
std::string RenderJobData(const AnswerText& text, std::span<const View> views,
                          const SiteTable& table, const FitAnswer* fit);

// A view comes in parts, so that threads can share the work. All but the first are lists of
// snapshots.
size_t CountParts(const View& view);
std::string RenderViewData(const View& view, size_t part);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPORT_REPORT_DATA_H_
