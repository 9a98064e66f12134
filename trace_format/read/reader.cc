#include "trace_format/read/reader.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <iterator>
#include <protozero/pbf_reader.hpp>
#include <utility>

#include "trace_format/read/committed_state.h"

namespace vramtrace {
namespace {

using PartType = TraceReader::Part::Type;
using proto::Chunk;

// Splits off one field. A length-delimited one yields its length, whether or not that many follow.
// Throws protozero::exception if the bytes end sooner.
std::pair<uint32_t, uint64_t> TakeField(std::string_view& bytes) {
  const char* position = bytes.data();
  const char* end = position + bytes.size();
  const auto key = static_cast<uint32_t>(protozero::decode_varint(&position, end));
  const uint64_t value = protozero::decode_varint(&position, end);
  bytes = {position, end};
  return {key, value};
}

constexpr uint32_t VarintKey(int field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::varint);
}
constexpr uint32_t BytesKey(int field) {
  return protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited);
}

uint64_t EndOf(const std::vector<TraceReader::Part>& run) {
  if (run.empty()) return 0;
  return run.back().first_event + (run.back().is_checkpoint() ? 0 : run.back().event_count);
}

// Whether a header stands anywhere from `offset` on.
bool HasHeaderFrom(const InputFile& file, uint64_t offset) {
  constexpr size_t kPiece = size_t{1} << 18;
  for (const uint64_t end = file.size(); offset < end; offset += kPiece) {
    const std::string bytes = file.Read(offset, kPiece + Header::kSize);
    for (size_t at = 0; (at = bytes.find(kMagic, at)) < kPiece; ++at) {
      if (ParseHeader(bytes.substr(at, Header::kSize)).ok()) return true;
    }
  }
  return false;
}

// A process that exits may leave the start of a chunk, and a copy may be padded.
bool HasForeignBytesAt(const InputFile& file, uint64_t offset) {
  const std::string bytes = file.Read(offset, 64);
  const size_t first = bytes.find_first_not_of(std::string_view("\0\r\n", 3));
  return first != std::string::npos &&
         static_cast<uint8_t>(bytes[first]) != BytesKey(proto::Trace::kChunksFieldNumber);
}

}  // namespace

TraceReader::TraceReader(std::string path, InputFile file)
    : path_(std::move(path)), file_(std::move(file)) {}

absl::StatusOr<std::unique_ptr<TraceReader>> TraceReader::Open(const std::string& path) {
  absl::StatusOr<InputFile> file = InputFile::Open(path);
  if (!file.ok()) return file.status();
  return Open(path, *std::move(file));
}

absl::StatusOr<std::unique_ptr<TraceReader>> TraceReader::Open(const std::string& path,
                                                               InputFile file) {
  std::unique_ptr<TraceReader> reader(new TraceReader(path, std::move(file)));
  if (absl::Status status = reader->Load(); !status.ok()) return status;
  return reader;
}

absl::Status TraceReader::Load() {
  const bool locked = file_.IsLocked();
  absl::StatusOr<CommittedState> state = ReadCommittedState(file_, path_);
  if (!state.ok()) return state.status();
  header_ = state->header;
  tail_ = std::move(state->tail);
  if (!locked &&
      HasHeaderFrom(file_, std::max(header_.chunks_end, header_.tail_offset + header_.tail_size))) {
    return absl::InvalidArgumentError(
        "this holds several traces, one after another; keep each in a file of its own, and name "
        "their folder");
  }

  IndexChunks();
  if (coverage_ != Coverage::kUnfinished) return absl::OkStatus();
  const bool tail_is_valid =
      tail_.empty() || IndexRows({PartType::kTail, end_event(), 0, 0, tail_.size()}, tail_);
  coverage_ = state->CoverageIf(catalog_.ending().has_value(), locked);
  const bool has_foreign_bytes = coverage_ == Coverage::kFinished && !locked && !state->has_tail &&
                                 HasForeignBytesAt(file_, header_.chunks_end);
  if (!tail_is_valid || has_foreign_bytes) coverage_ = Coverage::kDamaged;
  if (state->is_tail_cut_off) coverage_ = Coverage::kCutOff;
  return absl::OkStatus();
}

void TraceReader::IndexChunks() {
  const auto index = [this](const ChunkPlace& place) {
    const std::string chunk = file_.Read(place.begin, place.end - place.begin);
    try {
      return IndexChunk(chunk, place.begin) && place.begin + chunk.size() == place.end;
    } catch (const protozero::exception&) {
      return false;
    }
  };
  for (uint64_t offset = Header::kSize; offset < header_.chunks_end;) {
    const std::optional<ChunkPlace> place = LocateChunk(file_, offset);
    if (!place || place->end > header_.chunks_end || !index(*place)) {
      const bool is_short = file_.Read(header_.chunks_end - 1, 1).empty();
      coverage_ = is_short ? Coverage::kCutOff : Coverage::kDamaged;
      return;
    }
    offset = place->end;
  }
}

bool TraceReader::IndexChunk(std::string_view chunk, uint64_t offset) {
  Part part{};
  for (std::string_view rest = chunk; !rest.empty();) {
    const auto [key, value] = TakeField(rest);
    if (key == VarintKey(Chunk::kFirstEventFieldNumber)) part.first_event = value;
    if (key == VarintKey(Chunk::kEventCountFieldNumber)) part.event_count = value;
    if (key != BytesKey(static_cast<int>(key >> 3))) continue;

    const std::string_view bytes = rest.substr(0, value);
    part.offset = offset + (chunk.size() - rest.size());
    part.size = bytes.size();
    rest.remove_prefix(bytes.size());
    bool valid = bytes.size() == value;
    switch (key >> 3) {
      case Chunk::kRowsFieldNumber:  // Rows are of use even when cut short.
        part.type = PartType::kRows;
        valid = IndexRows(part, bytes) && valid &&
                static_cast<uint64_t>(decoder_.batch().kind_size()) == part.event_count;
        break;
      case Chunk::kDefinitionsFieldNumber:
        valid = valid && decoder_.ParseCompressed(bytes) && catalog_.Add(decoder_.batch());
        break;
      case Chunk::kEventsFieldNumber:
        part.type = PartType::kEvents;
        valid = valid && (part.event_count == 0 || AddPart(part));
        break;
      case Chunk::kCheckpointFieldNumber:
        part.type = PartType::kCheckpoint;
        valid = valid && AddPart(part);
        break;
      case Chunk::kRecurrencesFieldNumber:
        if (!valid || part.type != PartType::kCheckpoint) break;
        runs_.back().back().recurrences_offset = part.offset;
        runs_.back().back().recurrences_size = part.size;
        break;
      case Chunk::kOverviewFieldNumber:
        valid = valid &&
                overview_.emplace().ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
        break;
      default:
        break;
    }
    if (!valid) return false;
  }
  return true;
}

bool TraceReader::IndexRows(Part part, std::string_view rows) {
  if (!decoder_.ParseRows(rows)) return false;
  proto::Batch& batch = decoder_.batch();
  // In a copy of a live file, the tail may be newer than the header.
  if (part.type == PartType::kTail && batch.first_event() != part.first_event) return false;
  part.event_count = batch.kind_size();
  return catalog_.Add(batch) && (part.event_count == 0 || AddPart(part));
}

bool TraceReader::AddPart(const Part& part) {
  if (part.first_event != end_event()) {
    const bool follows_gap = part.is_checkpoint() && part.first_event > end_event();
    if (!follows_gap || !(overview_ || parts().empty())) return false;
    EndRun();
  }
  runs_.back().push_back(part);
  return true;
}

// A run without events is no excerpt.
void TraceReader::EndRun() {
  std::ranges::copy_if(parts(), std::back_inserter(early_checkpoints_), &Part::is_checkpoint);
  if (std::ranges::all_of(parts(), &Part::is_checkpoint)) runs_.pop_back();
  runs_.emplace_back();
}

uint64_t TraceReader::end_event() const { return std::min(EndOf(parts()), cut_); }

size_t TraceReader::RunOf(uint64_t event) const {
  return std::find_if(runs_.begin(), runs_.end() - 1,
                      [event](const std::vector<Part>& run) {
                        return event < EndOf(run) && event >= run.front().first_event;
                      }) -
         runs_.begin();
}

bool TraceReader::Read(size_t run, size_t part_number, std::vector<Event>& events) {
  const Part part = runs_[run][part_number];
  bool valid = false;
  if (part.type == PartType::kTail) {
    valid = decoder_.ParseRows(tail_);
  } else if (part.type == PartType::kRows) {
    valid = decoder_.ParseRows(file_.Read(part.offset, part.size));
  } else {
    valid = decoder_.Expand(file_.Read(part.offset, part.size));
  }
  if (valid && decoder_.Events(catalog_, part.first_event, events) &&
      (part.is_checkpoint() || events.size() == part.event_count)) {
    while (!part.is_checkpoint() && !events.empty() && events.back().index >= cut_)
      events.pop_back();
    return true;
  }
  events.clear();
  runs_[run].resize(part_number);
  coverage_ = Coverage::kDamaged;
  return false;
}

bool TraceReader::ReadCheckpoint(const Part& checkpoint, std::vector<Event>& events) {
  return decoder_.Expand(file_.Read(checkpoint.offset, checkpoint.size)) &&
         decoder_.Events(catalog_, checkpoint.first_event, events);
}

std::optional<proto::Recurrences> TraceReader::ReadRecurrences(const Part& checkpoint) const {
  proto::Recurrences all;
  if (checkpoint.recurrences_size == 0 ||
      !all.ParseFromString(
          file_.Read(checkpoint.recurrences_offset, checkpoint.recurrences_size))) {
    return std::nullopt;
  }
  const int rows = all.kind_size();
  const bool is_valid =
      all.stack_size() == rows && all.count_size() == rows && all.first_event_size() == rows &&
      all.last_event_size() == rows &&
      std::ranges::all_of(all.stack(), [this](StackId stack) { return catalog_.HasStack(stack); });
  return is_valid ? std::optional(std::move(all)) : std::nullopt;
}

void TraceReader::EndBefore(uint64_t event) {
  cut_ = event;
  std::erase_if(runs_.back(), [&](const Part& part) { return part.first_event >= event; });
}

bool TraceReader::WriterIsGone() const {
  utsname system{};
  const proto::Process& process = catalog_.process();
  return uname(&system) == 0 && process.host() == system.nodename && !file_.IsLocked() &&
         kill(static_cast<pid_t>(process.pid()), 0) != 0 && errno == ESRCH;
}

}  // namespace vramtrace
