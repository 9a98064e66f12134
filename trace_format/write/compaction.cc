#include "trace_format/write/compaction.h"

#include <zstd.h>

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "trace_format/bytes.h"
#include "trace_format/write/batch_encoder.h"

namespace vramtrace {
namespace {

// Empty if the chunk defines nothing.
std::string WithoutEvents(const std::string& chunk) {
  std::string kept;
  for (protozero::pbf_reader fields(chunk); fields.next();) {
    const uint32_t field = fields.tag();
    std::string bytes;
    if (field == proto::Chunk::kRowsFieldNumber) {
      bytes = DefinitionsIn(fields.get_bytes());
    } else if (field == proto::Chunk::kDefinitionsFieldNumber) {
      bytes = fields.get_bytes();
      if (ZSTD_getFrameContentSize(bytes.data(), bytes.size()) == 0) bytes.clear();
    } else {
      fields.skip();
    }
    if (!bytes.empty()) protozero::pbf_writer(kept).add_bytes(field, bytes);
  }
  return kept;
}

}  // namespace

uint64_t Interval::BytesOf(Contents kept) const {
  if (kept == kEvents) return end - begin;
  return std::min(end - begin, definition_bytes + (kept == kCheckpoint ? checkpoint_bytes : 0));
}

Compaction::Compaction(std::vector<Interval> intervals, std::vector<Interval::Contents> keeps,
                       std::string overview)
    : old_(std::move(intervals)), keeps_(std::move(keeps)), overview_(std::move(overview)) {}

uint64_t Compaction::bytes_to_read() const {
  uint64_t bytes = 0;
  for (size_t i = 0; i < old_.size(); ++i) {
    bytes += old_[i].BytesOf(old_[i].definition_bytes != 0 ? Interval::kEvents : keeps_[i]);
  }
  return bytes;
}

bool Compaction::Advance(uint64_t bytes, Storage& storage, ReplacementFile& replacement,
                         const Unlocked& unlocked) {
  if (!overview_.empty()) {
    replacement.Write(AsTraceField(std::exchange(overview_, {})), unlocked);
    offset_ = old_.front().begin;  // Past the last drop's overview.
    BeginInterval(replacement.size());
  }
  while (current_ < old_.size() && bytes_read_ < bytes) {
    if (offset_ < old_[current_].end) {
      CopyPiece(storage, replacement, unlocked);
      continue;
    }
    Interval& fresh = kept_.back();
    fresh.end = replacement.size();
    if (fresh.contents != Interval::kEvents) {
      fresh.definition_bytes = fresh.end - fresh.begin - fresh.checkpoint_bytes;
    }
    if (++current_ < old_.size()) BeginInterval(replacement.size());
  }
  return current_ == old_.size();
}

// Definitions alone join the interval before them, unless that has events.
void Compaction::BeginInterval(uint64_t offset) {
  const Interval::Contents keeps = keeps_[current_];
  if (keeps == Interval::kDefinitions && !kept_.empty() &&
      kept_.back().contents != Interval::kEvents) {
    return;
  }
  Interval& fresh = kept_.emplace_back(old_[current_]);
  fresh.begin = offset;
  fresh.contents = keeps;
  if (keeps == Interval::kDefinitions) fresh.checkpoint_bytes = 0;
}

void Compaction::CopyPiece(Storage& storage, ReplacementFile& replacement,
                           const Unlocked& unlocked) {
  const Interval& old = old_[current_];
  const Interval::Contents keeps = keeps_[current_];
  const bool is_checkpoint = offset_ < old.begin + old.checkpoint_bytes;
  const uint64_t end = is_checkpoint ? old.begin + old.checkpoint_bytes : old.end;
  const bool is_copied = is_checkpoint
                             ? keeps != Interval::kDefinitions
                             : keeps == Interval::kEvents || old.contents != Interval::kEvents;
  const uint64_t begin = offset_;
  if (is_copied) {
    offset_ = std::min(end, offset_ + Storage::kPieceBytes);
    storage.Copy(begin, offset_, replacement, unlocked);
  } else if (is_checkpoint || old.definition_bytes == 0) {
    offset_ = end;
    return;
  } else if (const std::string definitions =
                 WithoutEvents(storage.ReadChunk(offset_, end, unlocked));
             !definitions.empty()) {
    replacement.Write(AsTraceField(definitions), unlocked);
  }
  bytes_read_ += offset_ - begin;
}

}  // namespace vramtrace
