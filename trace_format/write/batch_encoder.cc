#include "trace_format/write/batch_encoder.h"

#include <algorithm>
#include <new>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <protozero/varint.hpp>

namespace vramtrace {
namespace {

using proto::Batch;
using proto::Chunk;

// The job waits while a chunk is compressed, so this is the fastest level that codes entropy.
constexpr int kCompressionLevel = 1;

// Rows can be read right up to a cut, which is worth more than these few bytes.
constexpr size_t kMinBytesToCompress = size_t{16} << 10;

void AddBytes(std::string& message, int field, std::string_view bytes) {
  protozero::pbf_writer(message).add_bytes(field, bytes.data(), bytes.size());
}

// With valid parameters and enough room, zstd fails only for want of memory.
void CheckZstd(size_t result) {
  if (ZSTD_isError(result) != 0) throw std::bad_alloc();
}

}  // namespace

std::string DefinitionsIn(std::string_view rows) {
  std::string definitions;
  protozero::pbf_reader fields(rows.data(), rows.size());
  for (size_t start = 0; fields.next();) {
    const bool is_definition = fields.tag() > Batch::kFirstEventFieldNumber;
    fields.skip();
    const size_t end = rows.size() - fields.length();
    if (is_definition) definitions += rows.substr(start, end - start);
    start = end;
  }
  return definitions;
}

char* BatchEncoder::Column::End(size_t count) {
  const size_t needed = size_ + count * protozero::max_varint_length;
  if (buffer_.size() < needed) buffer_.resize(needed);
  return buffer_.data() + size_;
}

BatchEncoder::BatchEncoder() : zstd_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!zstd_) throw std::bad_alloc();
  CheckZstd(ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_compressionLevel, kCompressionLevel));
  CheckZstd(ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_checksumFlag, 1));
}

void BatchEncoder::Add(std::span<const Event> events) {
  constexpr size_t kEventsAtOnce = 256;
  event_count_ += events.size();
  while (!events.empty()) {
    const std::span<const Event> some = events.first(std::min(kEventsAtOnce, events.size()));
    std::array<char*, RowEncoder::kColumns> ends{};
    for (size_t i = 0; i < ends.size(); ++i) ends[i] = columns_[i].End(some.size());
    for (const Event& event : some) {
      rows_.Encode(event, [&ends](int field, uint64_t value) {
        ends[field - 1] = PutVarint(ends[field - 1], value);
      });
    }
    for (size_t i = 0; i < ends.size(); ++i) columns_[i].EndAt(ends[i]);
    events = events.subspan(some.size());
  }
}

std::string BatchEncoder::Take(uint64_t first_event, std::string_view rows) {
  std::string chunk = StartChunk(first_event);
  if (rows.size() < kMinBytesToCompress) {
    AddBytes(chunk, Chunk::kRowsFieldNumber, rows);
  } else {
    AddBytes(chunk, Chunk::kDefinitionsFieldNumber, Compress({{"", definitions_}}));
    AddBytes(chunk, Chunk::kEventsFieldNumber, CompressColumns());
  }
  Clear();
  return chunk;
}

std::string BatchEncoder::Checkpoint(uint64_t first_event, std::span<const Event* const> live) {
  std::string chunk = StartChunk(first_event);
  Column& indices = columns_[Batch::kIndexFieldNumber - 1];
  uint64_t last_index = 0;
  for (const Event* event : live) {
    Add({event, 1});
    indices.EndAt(PutVarint(indices.End(1), Difference(event->index, last_index)));
    last_index = event->index;
  }
  AddBytes(chunk, Chunk::kCheckpointFieldNumber, CompressColumns());
  Clear();
  return chunk;
}

std::string BatchEncoder::StartChunk(uint64_t first_event) const {
  std::string chunk;
  protozero::pbf_writer writer(chunk);
  writer.add_uint64(Chunk::kFirstEventFieldNumber, first_event);
  writer.add_uint64(Chunk::kEventCountFieldNumber, event_count_);
  return chunk;
}

std::string_view BatchEncoder::CompressColumns() {
  std::vector<Piece> fields;
  for (uint32_t number = 1; number <= columns_.size(); ++number) {
    const std::string_view values = columns_[number - 1].bytes();
    if (values.empty()) continue;
    std::string opening;
    protozero::add_varint_to_buffer(
        &opening, protozero::tag_and_type(number, protozero::pbf_wire_type::length_delimited));
    protozero::add_varint_to_buffer(&opening, values.size());
    fields.push_back({opening, values});
  }
  return Compress(fields);
}

std::string_view BatchEncoder::Compress(const std::vector<Piece>& pieces) {
  size_t size = 0;
  size_t bound = ZSTD_compressBound(0);
  for (const auto& [opening, rest] : pieces) {
    size += opening.size() + rest.size();
    bound += ZSTD_compressBound(opening.size() + rest.size());
  }
  if (frame_.size() < bound) frame_.resize(bound);
  ZSTD_outBuffer out{frame_.data(), frame_.size(), 0};
  const auto add = [&](std::string_view bytes, ZSTD_EndDirective then) {
    ZSTD_inBuffer in{bytes.data(), bytes.size(), 0};
    CheckZstd(ZSTD_compressStream2(zstd_.get(), &out, &in, then));
  };
  CheckZstd(ZSTD_CCtx_setPledgedSrcSize(zstd_.get(), size));
  for (const auto& [opening, rest] : pieces) {
    add(opening, ZSTD_e_continue);
    add(rest, ZSTD_e_flush);  // This gives each column entropy tables of its own.
  }
  add("", ZSTD_e_end);
  return {frame_.data(), out.pos};
}

void BatchEncoder::Clear() {
  for (Column& column : columns_) column.Clear();
  definitions_.clear();
  event_count_ = 0;
  rows_ = {};
}

}  // namespace vramtrace
