#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_ROW_ENCODER_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_ROW_ENCODER_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>

#include "trace_format/event.h"

namespace vramtrace {

// Returns the varint's end. It may write past that, up to a varint's greatest length, since a loop
// over the bytes would end on a mispredicted branch.
[[gnu::always_inline]] inline char* PutVarint(char* out, uint64_t value) {
  if (value < 0x80) {
    *out = static_cast<char>(value);
    return out + 1;
  }
  if (value >> 56 != 0) [[unlikely]] {
    return out + protozero::add_varint_to_buffer(out, value);
  }
  uint64_t word = (value & 0x000000000fffffff) | (value & 0x00fffffff0000000) << 4;
  word = (word & 0x00003fff00003fff) | (word & 0x0fffc0000fffc000) << 2;
  word = (word & 0x007f007f007f007f) | (word & 0x3f803f803f803f80) << 1;
  const int last_byte = (63 - std::countl_zero(word | 1)) / 8;
  word |= 0x8080808080808080 & ((uint64_t{1} << 8 * last_byte) - 1);
  std::memcpy(out, &word, sizeof word);
  return out + last_byte + 1;
}

inline uint64_t Difference(uint64_t value, uint64_t previous) {
  return protozero::encode_zigzag64(static_cast<int64_t>(value - previous));
}

// Turns the events of one proto::Batch into the values of its columns.
class RowEncoder {
 public:
  static constexpr size_t kColumns = 7;
  static constexpr size_t kMaxRowBytes = kColumns * (1 + protozero::max_varint_length);

  // Calls `put` with each column's field number and value.
  template <typename Put>
  [[gnu::always_inline]] void Encode(const Event& event, Put put) {
    using proto::Batch;
    put(Batch::kKindFieldNumber, event.kind);
    put(Batch::kTimeFieldNumber, Difference(event.time_us, last_time_us_));
    put(Batch::kOriginFieldNumber, event.origin);
    put(Batch::kAddressFieldNumber, Difference(event.address, last_address_));
    put(Batch::kSizeFieldNumber, event.size);
    put(Batch::kExtraFieldNumber, event.extra);
    put(Batch::kStackFieldNumber, event.stack);
    last_time_us_ = event.time_us;
    last_address_ = event.address;
  }

  // Writes them as unpacked fields, and returns their length.
  [[gnu::always_inline]] size_t WriteRow(const Event& event, char* row) {
    char* out = row;
    Encode(event, [&out](int field, uint64_t value) {
      *out = static_cast<char>(protozero::tag_and_type(field, protozero::pbf_wire_type::varint));
      out = PutVarint(out + 1, value);
    });
    return out - row;
  }

 private:
  int64_t last_time_us_ = 0;
  uint64_t last_address_ = 0;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_ROW_ENCODER_H_
