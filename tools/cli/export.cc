#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "tools/cli/commands.h"
#include "tools/cli/inputs.h"
#include "tools/cli/output_file.h"
#include "tools/cli/subject.h"
#include "tools/analysis/analyze.h"
#include "tools/analysis/process_info.h"
#include "tools/export/perfetto.h"
#include "tools/export/pprof.h"
#include "tools/export/table.h"
#include "tools/export/torch_snapshot.h"
#include "tools/render/ledger_text.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

using absl::StrCat;

// The other tool cannot know what the trace lacks. Damage shows only once the trace has been read.
void WarnOfGaps(const TraceReader& trace) {
  Diagnosis facts;
  DescribeTrace(trace, facts);
  for (const std::string& caveat : Notes(facts)) Warn(StrCat(trace.path(), ": ", caveat));
}

int ForEachTrace(const std::string& input,
                 const std::function<void(TraceReader&, uint32_t number)>& write) {
  const absl::StatusOr<std::vector<std::string>> paths = FilesOf(input);
  if (!paths.ok()) {
    WarnUnreadable(input, paths.status());
    return kExitBadInput;
  }
  uint32_t number = 0;
  for (const std::string& path : *paths) {
    const auto trace = OpenEvents(path);
    if (!trace.ok()) {
      WarnUnreadable(path, trace.status());
      return kExitBadInput;
    }
    write(**trace, number++);
    WarnOfGaps(**trace);
  }
  return 0;
}

template <exports::Dialect kDialect>
int ToTable(const std::string& input, const ByteSink& sink) {
  return ForEachTrace(input, [&sink](TraceReader& trace, uint32_t number) {
    exports::WriteTable(trace, kDialect, number == 0, sink);
  });
}

int ToPerfetto(const std::string& input, const ByteSink& sink) {
  return ForEachTrace(input, [&sink](TraceReader& trace, uint32_t number) {
    exports::WritePerfetto(trace, Examine(trace), number, sink);
  });
}

int ToPprof(const std::string& input, const ByteSink& sink) {
  const std::optional<SelectedTrace> subject = SelectTrace(input);
  if (!subject) return kExitBadInput;
  const Diagnosis& measures = subject->measures;
  if (measures.peak && measures.devices.size() > 1) {
    Warn(StrCat("of ", measures.devices.size(), " GPUs, this is GPU ", measures.peak->ordinal));
  }
  exports::WritePprof(subject->trace->catalog(), TotalByStack(*subject->trace, measures), sink);
  WarnOfGaps(*subject->trace);
  return 0;
}

int ToSnapshot(const std::string& input, const ByteSink& sink) {
  const std::optional<SelectedTrace> subject = SelectTrace(input);
  if (!subject) return kExitBadInput;
  const std::vector<PoolIndex> pools = exports::PoolsForSnapshot(subject->measures);
  if (pools.empty()) {
    return UsageError(
        "a snapshot shows a framework's pool, and this trace has none; any other format will do");
  }
  for (const DeviceSummary& device : subject->measures.devices) {
    for (const PoolSummary& pool : device.pools) {
      if (std::ranges::count(pools, pool.pool_index) != 0) continue;
      Warn(StrCat(PoolName(pool.framework), " on GPU ", device.ordinal,
                 " is left out, since a snapshot has one pool for each GPU"));
    }
  }
  exports::WriteSnapshot(*subject->trace, pools, sink);
  if (subject->trace->window() != 0)
    Warn("a snapshot can have no gaps, so it starts after the last dropped event");
  WarnOfGaps(*subject->trace);
  return 0;
}

struct Format {
  std::string_view name;
  std::string_view opening;
  bool is_text;
  int (*write)(const std::string& input, const ByteSink& sink);
};

std::array<Format, 5> Formats() {
  return {{
      {"perfetto", exports::PerfettoOpening(), false, ToPerfetto},
      {"pprof", exports::kPprofOpening, false, ToPprof},
      {"torch-snapshot", exports::kSnapshotOpening, false, ToSnapshot},
      {"csv", exports::kCsvOpening, true, ToTable<exports::Dialect::kCsv>},
      {"jsonl", exports::kJsonLinesOpening, true, ToTable<exports::Dialect::kJsonLines>},
  }};
}

}  // namespace

std::vector<std::string> ExportFormats() {
  std::vector<std::string> names;
  for (const Format& format : Formats()) names.emplace_back(format.name);
  return names;
}

int Export(const ExportOptions& options) {
  const auto formats = Formats();
  const Format& format = *std::ranges::find(formats, options.format, &Format::name);
  const std::string path = options.output.value_or("-");
  if (path == "-" && !format.is_text && isatty(STDOUT_FILENO) != 0) {
    return UsageError(StrCat("the ", options.format, " format is not text; name a file with -o"));
  }
  return WriteOutput(path, format.opening,
                     [&](const ByteSink& sink) { return format.write(options.input, sink); });
}

}  // namespace vramtrace
