#include "tools/cli/inputs.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "tools/cli/console.h"
#include "tools/import/snapshot/import.h"
#include "tools/symbols/native_names.h"
#include "trace_format/layout.h"

namespace vramtrace {
absl::StatusOr<std::vector<std::string>> FilesOf(const std::string& input) {
  std::error_code reported_on_opening;
  if (!std::filesystem::is_directory(input, reported_on_opening)) return std::vector{input};
  std::vector<std::string> paths = ListTraces(input);
  if (paths.empty()) {
    paths = ListFiles(input, [](const std::string& name) {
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

std::unique_ptr<TraceReader> ReopenTrace(const std::string& path) {
  auto trace = OpenEvents(path);
  if (!trace.ok()) WarnUnreadable(path, trace.status());
  return trace.ok() ? *std::move(trace) : nullptr;
}

void WarnUnreadable(const std::string& path, const absl::Status& status) {
  Warn(absl::StrCat(path, ": ", status.message()));
}

}  // namespace vramtrace
