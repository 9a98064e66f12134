#ifndef VRAMTRACE_TOOLS_EXPORT_TORCH_SNAPSHOT_H_
#define VRAMTRACE_TOOLS_EXPORT_TORCH_SNAPSHOT_H_

#include <string_view>
#include <vector>

#include "tools/base/byte_sink.h"
#include "tools/model/diagnosis.h"
#include "trace_format/event.h"
#include "trace_format/read/reader.h"

namespace vramtrace::exports {

// Protocol 4, a dictionary, and its first key.
inline constexpr std::string_view kSnapshotOpening = "\x80\x04}\x8c\x09vramtrace";

// A snapshot has room for one pool on each device: PyTorch's, else the largest.
std::vector<PoolIndex> PoolsForSnapshot(const Analysis& analysis);

// What torch.cuda.memory._dump_snapshot would have saved at the trace's end, with all its history.
void WriteSnapshot(TraceReader& trace, const std::vector<PoolIndex>& pools, const ByteSink& sink);

}  // namespace vramtrace::exports

#endif  // VRAMTRACE_TOOLS_EXPORT_TORCH_SNAPSHOT_H_
