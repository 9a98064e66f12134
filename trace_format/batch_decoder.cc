#include "trace_format/batch_decoder.h"

#include <protozero/pbf_reader.hpp>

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

}  // namespace

bool BatchDecoder::ParseCompressed(std::string_view frame) {
  // zstd's codes for an unknown or invalid size are above the limit too.
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > kMaxBatchBytes) return false;
  expanded_.resize(size);
  return ZSTD_decompressDCtx(zstd_.get(), expanded_.data(), size, frame.data(), frame.size()) ==
             size &&
         batch_.ParseFromString(expanded_);
}

bool BatchDecoder::ParseRows(std::string_view rows) {
  return batch_.ParseFromArray(rows.data(), static_cast<int>(WholeRows(rows)));
}

bool BatchDecoder::Events(const Catalog& catalog, uint64_t first_event,
                          std::vector<Event>& events) const {
  const int count = batch_.kind_size();
  for (const int size : {batch_.time_size(), batch_.origin_size(), batch_.address_size(),
                         batch_.size_size(), batch_.extra_size(), batch_.stack_size()}) {
    if (size != count) return false;
  }
  const bool is_checkpoint = batch_.index_size() != 0;
  if (is_checkpoint && batch_.index_size() != count) return false;

  events.resize(count);
  uint64_t time = 0;
  uint64_t address = 0;
  uint64_t index = 0;
  for (int i = 0; i < count; ++i) {
    if (!catalog.HasOrigin(batch_.origin(i)) || !catalog.HasStack(batch_.stack(i))) return false;
    const Catalog::Placement origin = catalog.placement(batch_.origin(i));
    const proto::Kind kind = batch_.kind(i);
    time += batch_.time(i);
    address += batch_.address(i);
    index = is_checkpoint ? index + batch_.index(i) : first_event + i;
    events[i] = {
        .index = index,
        .time_us = static_cast<int64_t>(time),
        .address = address,
        .size = batch_.size(i),
        .extra = batch_.extra(i),
        .origin = batch_.origin(i),
        .stack = batch_.stack(i),
        .kind = kind >= proto::Kind_MIN && kind <= proto::Kind_MAX ? kind : proto::KIND_UNKNOWN,
        .book = origin.book,
        .device = origin.device,
        .memory = origin.memory,
    };
  }
  return true;
}

}  // namespace vramtrace
