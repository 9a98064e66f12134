#ifndef VRAMTRACE_TOOLS_REPORT_DUMP_SNAPSHOT_H_
#define VRAMTRACE_TOOLS_REPORT_DUMP_SNAPSHOT_H_

#include <optional>

#include "tools/report/memory_snapshot.h"
#include "tools/import/log/log_analysis.h"

namespace vramtrace {

// The pool at the failure, if the log has a whole dump of it. The picture has no ledger.
std::optional<MemorySnapshot> SnapshotOfDump(const logs::Answer& answer, SiteTable& table);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPORT_DUMP_SNAPSHOT_H_
