#include "trace_format/read/committed_state.h"

#include <sys/stat.h>
#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "trace_format/trace.pb.h"

namespace vramtrace {

absl::StatusOr<Header> ParseHeader(const std::string& bytes) {
  if (bytes.empty()) return absl::InvalidArgumentError("the file is empty");
  if (!bytes.starts_with(kMagic)) return absl::InvalidArgumentError("not a vramtrace trace");
  // A later version may change all that follows its number.
  proto::Trace trace;
  if (trace.ParseFromString(bytes.substr(0, kMagic.size() + 2)) &&
      trace.version() > kFormatVersion) {
    return absl::InvalidArgumentError(absl::StrCat("the trace has format version ", trace.version(),
                                                   " and this vramtrace reads up to ",
                                                   kFormatVersion, "; upgrade vramtrace"));
  }
  if (bytes.size() < Header::kSize || !trace.ParseFromString(bytes) || trace.version() == 0) {
    return absl::InvalidArgumentError("the trace's header is cut off or damaged");
  }
  return Header{.chunks_end = trace.commit() >> Header::kTailSizeBits,
                .tail_size = trace.commit() % (uint64_t{1} << Header::kTailSizeBits),
                .tail_offset = trace.tail_offset(),
                .lost_events = trace.lost_events(),
                .stop_errno = static_cast<uint8_t>(trace.stop_errno())};
}

std::optional<InputFile> OpenSpool(const std::string& trace_path) {
  // Anyone can create files where spools lie.
  const std::string path = SpoolPath(trace_path);
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || status.st_uid != geteuid()) return std::nullopt;
  absl::StatusOr<InputFile> spool = InputFile::Open(path);
  return spool.ok() ? std::optional(*std::move(spool)) : std::nullopt;
}

}  // namespace vramtrace
