#ifndef VRAMTRACE_TOOLS_EXPORT_TABLE_H_
#define VRAMTRACE_TOOLS_EXPORT_TABLE_H_

#include <cstdint>
#include <string_view>

#include "tools/base/byte_sink.h"
#include "trace_format/read/reader.h"

// One row for each event. docs/exports.md describes the columns.
namespace vramtrace::exports {

enum class Dialect : uint8_t { kCsv, kJsonLines };

inline constexpr std::string_view kCsvOpening = "vramtrace,host,pid,";
inline constexpr std::string_view kJsonLinesOpening = R"({"vramtrace":)";

// The first trace's rows come under a heading, where the dialect has one.
void WriteTable(TraceReader& trace, Dialect dialect, bool is_first, const ByteSink& sink);

}  // namespace vramtrace::exports

#endif  // VRAMTRACE_TOOLS_EXPORT_TABLE_H_
