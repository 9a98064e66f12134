#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_BATCH_ENCODER_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_BATCH_ENCODER_H_

#include <zstd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace_format/event.h"
#include "trace_format/write/row_encoder.h"

namespace vramtrace {

// The fields of an encoded proto::Batch that are definitions. Throws protozero::exception.
std::string DefinitionsIn(std::string_view rows);

// Collects one proto::Batch and turns it into a proto::Chunk.
//
// Protobuf reads a repeated field the same whether its values come one by one or packed. The tail
// has them one by one, so that it can grow by a row; a chunk packs them, which compresses better.
class BatchEncoder {
 public:
  BatchEncoder();

  void Add(std::span<const Event> events);
  // `field` is an encoded field of proto::Batch.
  void AddDefinition(std::string_view field) { definitions_ += field; }

  // Each of these returns an encoded proto::Chunk and leaves the encoder empty.
  //
  // `rows` is the same batch as the tail has it; a short batch is kept in that form.
  std::string Take(uint64_t first_event, std::string_view rows);
  // The encoder must be empty beforehand.
  std::string Checkpoint(uint64_t first_event, std::span<const Event* const> live);

 private:
  // A growing run of varints. std::string would check its capacity for every byte.
  class Column {
   public:
    // Where to write, with room for `count` more.
    char* End(size_t count);
    void EndAt(const char* end) { size_ = end - buffer_.data(); }
    std::string_view bytes() const { return {buffer_.data(), size_}; }
    void Clear() { size_ = 0; }

   private:
    std::string buffer_;
    size_t size_ = 0;
  };

  struct Piece {
    std::string opening;
    std::string_view rest;
  };

  std::string StartChunk(uint64_t first_event) const;
  // Each of these returns a zstd frame, which is valid until the next.
  std::string_view CompressColumns();
  std::string_view Compress(const std::vector<Piece>& pieces);
  void Clear();

  std::array<Column, 8> columns_;  // Fields 1 to 8 of proto::Batch.
  std::string definitions_;
  uint64_t event_count_ = 0;
  RowEncoder rows_;
  std::string frame_;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_BATCH_ENCODER_H_
