#include "trace_format/layout.h"

#include <unistd.h>

#include <bit>
#include <protozero/pbf_writer.hpp>

#include "trace_format/trace.pb.h"

namespace vramtrace {
namespace {

constexpr std::string_view kSpoolExtension = ".tail";

size_t StartOfName(std::string_view path) { return path.rfind('/') + 1; }

std::string HiddenBeside(std::string_view path, std::string_view extension) {
  return std::string(path).insert(StartOfName(path), ".").append(extension);
}

}  // namespace

static_assert(std::endian::native == std::endian::little, "fixed64 fields are stored in place");

std::string Header::Encode() const {
  using proto::Trace;
  std::string bytes(kMagic);
  protozero::pbf_writer trace(bytes);
  trace.add_uint32(Trace::kVersionFieldNumber, kFormatVersion);
  trace.add_uint32(Trace::kStopErrnoFieldNumber, stop_errno);
  trace.add_fixed64(Trace::kCommitFieldNumber, commit());
  trace.add_fixed64(Trace::kTailOffsetFieldNumber, tail_offset);
  trace.add_fixed64(Trace::kLostEventsFieldNumber, lost_events);
  return bytes;
}

std::string AsTraceField(std::string_view chunk) {
  std::string field;
  protozero::pbf_writer(field).add_bytes(proto::Trace::kChunksFieldNumber, chunk.data(),
                                         chunk.size());
  return field;
}

std::string DraftPath(std::string_view trace_path) { return HiddenBeside(trace_path, ".new"); }

std::string SpoolPathBeside(std::string_view trace_path) {
  return HiddenBeside(trace_path, kSpoolExtension);
}

std::string SpoolPathOnNode(std::string_view trace_path) {
  return ("/dev/shm/" + std::to_string(geteuid()) + "-")
      .append(trace_path.substr(StartOfName(trace_path)))
      .append(kSpoolExtension);
}

std::string TracePathOf(std::string_view path) {
  const size_t name = StartOfName(path);
  if (!path.ends_with(kSpoolExtension) || path[name] != '.') return std::string(path);
  path.remove_suffix(kSpoolExtension.size());
  return std::string(path).erase(name, 1);
}

}  // namespace vramtrace
