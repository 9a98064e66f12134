#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <functional>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "tools/analysis/analyze.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/cli/inputs.h"
#include "tools/cli/job_inputs.h"
#include "tools/cli/output_file.h"
#include "tools/cli/progress_bar.h"
#include "tools/diagnose/diagnose.h"
#include "tools/export/perfetto.h"
#include "tools/export/pprof.h"
#include "tools/export/table.h"
#include "tools/export/tensorboard.h"
#include "tools/export/torch_snapshot.h"
#include "tools/render/locations.h"
#include "tools/render/notes.h"

namespace vramtrace {
namespace {

struct ExportOptions {
  std::string input;
  std::string format;
  std::optional<std::string> output;
};

using absl::StrCat;

// The other tool cannot know what the trace lacks. Damage shows only once the trace has been read.
void WarnOfGaps(const TraceReader& trace) {
  for (const std::string& note : CoverageNotes(DescribeTrace(trace)))
    Warn(StrCat(trace.path(), ": ", note));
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
    exports::WritePerfetto(trace, Diagnose(trace), number, sink);
  });
}

int ToTensorBoard(const std::string& input, const ByteSink& sink) {
  const bool has_several = FilesOf(input).value_or(std::vector<std::string>()).size() > 1;
  sink(exports::TensorBoardOpening());
  return ForEachTrace(input, [&](TraceReader& trace, uint32_t /*number*/) {
    const Diagnosis diagnosis = Diagnose(trace);
    const std::string process =
        diagnosis.rank ? StrCat("rank", *diagnosis.rank) : StrCat("pid", diagnosis.process.pid());
    exports::WriteTensorBoard(trace, diagnosis, has_several ? process : "", sink);
  });
}

int ToPprof(const std::string& input, const ByteSink& sink) {
  const std::optional<SelectedTrace> selected = SelectTrace(input);
  if (!selected) return kExitBadInput;
  const Diagnosis& diagnosis = selected->diagnosis;
  if (diagnosis.main_device && diagnosis.devices.size() > 1) {
    Warn(StrCat("of ", diagnosis.devices.size(), " GPUs, this is GPU ",
                diagnosis.main_device->ordinal));
  }
  exports::WritePprof(selected->trace->catalog(), TotalByStack(*selected->trace, diagnosis), sink);
  WarnOfGaps(*selected->trace);
  return 0;
}

int ToSnapshot(const std::string& input, const ByteSink& sink) {
  const std::optional<SelectedTrace> selected = SelectTrace(input);
  if (!selected) return kExitBadInput;
  const std::vector<PoolIndex> pools = exports::PoolsForSnapshot(selected->diagnosis);
  if (pools.empty()) {
    return UsageError(
        "a snapshot shows a framework's pool, and this trace has none; any other format will do");
  }
  for (const DeviceSummary& device : selected->diagnosis.devices) {
    for (const PoolSummary& pool : device.pools) {
      if (std::ranges::contains(pools, pool.pool_index)) continue;
      Warn(StrCat(PoolName(pool.framework), " on GPU ", device.ordinal,
                  " is left out, since a snapshot has one pool for each GPU"));
    }
  }
  exports::WriteSnapshot(*selected->trace, pools, sink);
  if (selected->trace->window() != 0)
    Warn("a snapshot can have no gaps, so it starts after the last dropped event");
  WarnOfGaps(*selected->trace);
  return 0;
}

struct Format {
  std::string_view name;
  std::string_view opening;
  bool is_text;
  int (*write)(const std::string& input, const ByteSink& sink);
  Readers readers = Readers::kOwner;
};

std::array<Format, 6> Formats() {
  return {{
      {"perfetto", exports::PerfettoOpening(), false, ToPerfetto},
      {"pprof", exports::kPprofOpening, false, ToPprof},
      {"torch-snapshot", exports::kSnapshotOpening, false, ToSnapshot},
      {"tensorboard", exports::TensorBoardOpening(), false, ToTensorBoard, Readers::kByUmask},
      {"csv", exports::kCsvOpening, true, ToTable<exports::Dialect::kCsv>},
      {"jsonl", exports::kJsonLinesOpening, true, ToTable<exports::Dialect::kJsonLines>},
  }};
}

std::vector<std::string> ExportFormats() {
  std::vector<std::string> names;
  for (const Format& format : Formats()) names.emplace_back(format.name);
  return names;
}

int Export(const ExportOptions& options) {
  const ProgressBar bar({options.input});
  const auto formats = Formats();
  const Format& format = *std::ranges::find(formats, options.format, &Format::name);
  std::string path = options.output.value_or("-");
  // TensorBoard is given a folder, and reads the files in it that are named so.
  if (format.write == ToTensorBoard && path != "-" && !path.empty() &&
      (!std::filesystem::exists(std::filesystem::symlink_status(path)) ||
       std::filesystem::is_directory(path)) &&
      !std::filesystem::path(path).filename().string().contains("tfevents")) {
    std::filesystem::create_directories(path);
    path += "/events.out.tfevents.vramtrace";
  }
  if (path == "-" && !format.is_text && isatty(STDOUT_FILENO) != 0) {
    return UsageError(StrCat("the ", options.format, " format is not text; name a file with -o"));
  }
  return WriteOutput(
      path, format.opening, [&](const ByteSink& sink) { return format.write(options.input, sink); },
      format.readers);
}

}  // namespace

Command AddExport(CLI::App& app) {
  static ExportOptions options;
  CLI::App* command = app.add_subcommand("export", "Hand the data to another tool");
  command->add_option("INPUT", options.input, kOneInput)->required();
  command->add_option("-f,--format", options.format, "What to write")
      ->check(CLI::IsMember(ExportFormats()))
      ->required();
  command->add_option("-o,--output", options.output, "The file to write (default: standard output)")
      ->type_name("FILE");
  command->footer(
      "Examples:\n  vramtrace export traces/ --format perfetto -o job.pftrace\n"
      "  vramtrace export traces/ --format csv | gzip > job.csv.gz");
  return {command, [] { return Export(options); }};
}

}  // namespace vramtrace
