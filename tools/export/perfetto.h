#ifndef VRAMTRACE_TOOLS_EXPORT_PERFETTO_H_
#define VRAMTRACE_TOOLS_EXPORT_PERFETTO_H_

#include <cstdint>
#include <string_view>

#include "tools/base/byte_sink.h"
#include "tools/model/diagnosis.h"
#include "trace_format/read/reader.h"

namespace vramtrace::exports {

// The first packet: the track that all others lie under.
std::string_view PerfettoOpening();

// One process's tracks. A job's processes follow each other, numbered from 0.
void WritePerfetto(TraceReader& trace, const Diagnosis& diagnosis, uint32_t number,
                   const ByteSink& sink);

}  // namespace vramtrace::exports

#endif  // VRAMTRACE_TOOLS_EXPORT_PERFETTO_H_
