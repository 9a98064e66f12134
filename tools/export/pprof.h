#ifndef VRAMTRACE_TOOLS_EXPORT_PPROF_H_
#define VRAMTRACE_TOOLS_EXPORT_PPROF_H_

#include <span>
#include <string_view>

#include "tools/base/byte_sink.h"
#include "tools/export/stack_totals.h"
#include "trace_format/read/catalog.h"

namespace vramtrace::exports {

// A gzip header with no time, from Unix, whose comment is our name.
inline constexpr std::string_view kPprofOpening("\x1f\x8b\x08\x10\0\0\0\0\x04\x03vramtrace", 19);

void WritePprof(const Catalog& catalog, std::span<const StackTotals> totals, const ByteSink& sink);

}  // namespace vramtrace::exports

#endif  // VRAMTRACE_TOOLS_EXPORT_PPROF_H_
