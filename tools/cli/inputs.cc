#include "tools/cli/inputs.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/cli/console.h"
#include "tools/import/snapshot/import.h"
#include "tools/symbols/native_names.h"
#include "trace_format/layout.h"

namespace vramtrace {
namespace {

template <typename Predicate>
std::vector<std::string> List(const std::filesystem::path& folder, Predicate is_wanted) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    // Opening a FIFO would wait for a writer. A broken link is kept, so that it is reported.
    std::error_code is_broken;
    const bool is_file = entry.is_regular_file(is_broken) || is_broken;
    const std::string name = entry.path().filename();
    if (is_file && !IsMacMetadata(name) && is_wanted(name)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

}  // namespace

std::vector<std::string> ListTraces(const std::filesystem::path& folder, std::string_view prefix) {
  return List(folder, [prefix](const std::string& name) {
    return name.starts_with(prefix) && name.ends_with(kTraceExtension);
  });
}

absl::StatusOr<std::vector<std::string>> FilesOf(const std::string& input) {
  std::error_code reported_on_opening;
  if (!std::filesystem::is_directory(input, reported_on_opening)) return std::vector{input};
  std::vector<std::string> paths = ListTraces(input);
  if (paths.empty()) {
    paths = List(input, [](const std::string& name) {
      return name.ends_with(".pickle") || name.ends_with(".pkl");
    });
  }
  if (!paths.empty()) return paths;
  return absl::NotFoundError("this folder holds no .vramtrace or .pickle file; name a log itself");
}

absl::StatusOr<Input> OpenInput(const std::string& path) {
  absl::StatusOr<InputFile> file = InputFile::Open(path);
  if (!file.ok()) return file.status();
  const absl::StatusOr<InputKind> kind = KindOf(*file);
  if (!kind.ok()) return kind.status();
  return Input{path, *kind, *std::move(file)};
}

absl::StatusOr<std::unique_ptr<TraceReader>> OpenEvents(const std::string& path) {
  absl::StatusOr<Input> input = OpenInput(path);
  if (!input.ok()) return input.status();
  return OpenEvents(*std::move(input));
}

absl::StatusOr<std::unique_ptr<TraceReader>> OpenEvents(Input input) {
  if (input.kind == InputKind::kLog) {
    return absl::InvalidArgumentError(
        "this is text, not a trace or a snapshot; only `explain` and `report` read a log");
  }
  if (input.kind == InputKind::kSnapshot) return ImportSnapshot(input.path, input.file);
  auto trace = TraceReader::Open(input.path, std::move(input.file));
  if (!trace.ok()) return trace;
  for (const proto::Symbol& symbol : LookUpNativeNames((*trace)->catalog(), false)) {
    (*trace)->AddSymbol(symbol);
  }
  return trace;
}

void WarnUnreadable(const std::string& path, const absl::Status& status) {
  Warn(absl::StrCat(path, ": ", status.message()));
}

}  // namespace vramtrace
