#include "tools/collect/trace_source.h"

#include <algorithm>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "trace_format/bytes.h"
#include "trace_format/read/committed_state.h"

namespace vramtrace {
namespace {

InputFile Open(const std::string& path) {
  absl::StatusOr<InputFile> file = InputFile::Open(path);
  if (!file.ok()) throw std::runtime_error(absl::StrCat(path, ": ", file.status().message()));
  return *std::move(file);
}

}  // namespace

LocalTrace::LocalTrace(const std::string& path) : trace_(Open(path)), spool_(OpenSpool(path)) {}

void LocalTrace::Stream(Part part, uint64_t offset, uint64_t size, const Sink& sink) {
  if (part == Part::kSpool && !spool_) return;
  const InputFile& file = part == Part::kSpool && spool_ ? *spool_ : trace_;
  for (uint64_t done = 0; done < size;) {
    const std::string piece = file.Read(offset + done, std::min(size - done, kMiB));
    if (piece.empty()) return;
    sink(piece);
    done += piece.size();
  }
}
}  // namespace vramtrace
