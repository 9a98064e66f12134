#include "trace_format/read/batch_decoder.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <span>

#include "trace_format/layout.h"

namespace vramtrace {
namespace {

// The length of the longest prefix that ends with a row's last column or with a definition.
size_t WholeRows(std::string_view rows) {
  size_t whole = 0;
  try {
    for (protozero::pbf_reader fields(rows.data(), rows.size()); fields.next();) {
      const bool ends_record = fields.tag() >= proto::Batch::kStackFieldNumber;
      fields.skip();
      if (ends_record) whole = rows.size() - fields.length();
    }
  } catch (const protozero::exception&) {  // NOLINT(bugprone-empty-catch): this is the cut.
  }
  return whole;
}

// Reads a packed column. Most of a pass goes into this, so it takes a whole word at a time and has
// no branch on a value's length. It may look eight bytes past the column's end.
class Column {
 public:
  Column() = default;
  explicit Column(protozero::data_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  size_t Count() const {
    return std::count_if(at_, end_, [](char byte) { return (byte & 0x80) == 0; });
  }
  bool is_set() const { return at_ != nullptr; }
  bool is_used_up() const { return at_ == end_; }

  // At most Count() times. Throws protozero::exception.
  uint64_t Next() {
    uint64_t word = 0;
    std::memcpy(&word, at_, sizeof word);
    const uint64_t last_bytes = ~word & 0x8080808080808080;
    if (last_bytes == 0) [[unlikely]] {
      const char* at = at_;
      const uint64_t value = protozero::decode_varint(&at, end_);
      at_ = at;
      return value;
    }
    at_ += std::countr_zero(last_bytes) / 8 + 1;
    word &= last_bytes ^ (last_bytes - 1);
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    return (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
  }
  // For a column whose values mostly take one byte.
  uint64_t NextSmall() { return (*at_ & 0x80) == 0 ? *at_++ : Next(); }

 private:
  const char* at_ = nullptr;
  const char* end_ = nullptr;
};

using Columns = std::array<Column, proto::Batch::kIndexFieldNumber>;

// Nothing unless each column is packed into one field, as protobuf's own writers and ours have it.
std::optional<Columns> ColumnsOf(std::string& batch) {
  const size_t size = batch.size();
  batch.append(sizeof(uint64_t), '\0');
  Columns columns;
  for (protozero::pbf_reader fields(batch.data(), size); fields.next();) {
    if (fields.tag() > columns.size()) {
      fields.skip();
    } else if (Column& column = columns[fields.tag() - 1];
               !column.is_set() &&
               fields.wire_type() == protozero::pbf_wire_type::length_delimited) {
      column = Column(fields.get_view());
    } else {
      batch.resize(size);
      return std::nullopt;
    }
  }
  return columns;
}

bool ReadRows(Columns columns, const Catalog& catalog, uint64_t first_event,
              std::vector<Event>& events) {
  auto& [kinds, times, origins, addresses, sizes, extras, stacks, indices] = columns;
  const size_t count = kinds.Count();
  const bool is_checkpoint = !indices.is_used_up();
  for (const Column& column : std::span(columns).first(columns.size() - (is_checkpoint ? 0 : 1))) {
    if (column.Count() != count) return false;
  }
  events.resize(count);
  uint64_t time = 0;
  uint64_t address = 0;
  uint64_t index = is_checkpoint ? 0 : first_event - 1;
  for (Event& event : events) {
    const uint64_t kind = kinds.NextSmall();
    const auto origin = static_cast<OriginId>(origins.NextSmall());
    const auto stack = static_cast<StackId>(stacks.Next());
    if (!catalog.HasOrigin(origin) || !catalog.HasStack(stack)) return false;
    const Catalog::Placement placement = catalog.placement(origin);
    time += protozero::decode_zigzag64(times.NextSmall());
    address += protozero::decode_zigzag64(addresses.Next());
    index += is_checkpoint ? protozero::decode_zigzag64(indices.Next()) : 1;
    event = {
        .index = index,
        .time_us = static_cast<int64_t>(time),
        .address = address,
        .size = sizes.Next(),
        .extra = extras.Next(),
        .origin = origin,
        .stack = stack,
        .kind = kind <= proto::Kind_MAX ? static_cast<proto::Kind>(kind) : proto::KIND_UNKNOWN,
        .pool_index = placement.pool_index,
        .device = placement.device,
        .memory = placement.memory,
    };
  }
  return true;
}

}  // namespace

bool BatchDecoder::Expand(std::string_view frame) {
  is_in_batch_ = false;
  // zstd's codes for an unknown or invalid size are above the limit too.
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > kMaxBatchBytes) return false;
  expanded_.resize(size);
  return ZSTD_decompressDCtx(zstd_.get(), expanded_.data(), size, frame.data(), frame.size()) ==
         size;
}

bool BatchDecoder::ParseCompressed(std::string_view frame) {
  return is_in_batch_ = Expand(frame) && batch_.ParseFromString(expanded_);
}

bool BatchDecoder::ParseRows(std::string_view rows) {
  return is_in_batch_ = batch_.ParseFromArray(rows.data(), static_cast<int>(WholeRows(rows)));
}

bool BatchDecoder::Events(const Catalog& catalog, uint64_t first_event,
                          std::vector<Event>& events) try {
  std::optional<Columns> columns = is_in_batch_ ? std::nullopt : ColumnsOf(expanded_);
  if (!columns) {
    if (!is_in_batch_ && !batch_.ParseFromString(expanded_)) return false;
    batch_.SerializeToString(&expanded_);
    columns = ColumnsOf(expanded_);
  }
  return columns && ReadRows(*columns, catalog, first_event, events);
} catch (const protozero::exception&) {
  return false;
}

}  // namespace vramtrace
