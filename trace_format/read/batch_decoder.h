#ifndef VRAMTRACE_TRACE_FORMAT_READ_BATCH_DECODER_H_
#define VRAMTRACE_TRACE_FORMAT_READ_BATCH_DECODER_H_

#include <zstd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trace_format/event.h"
#include "trace_format/read/catalog.h"

namespace vramtrace {

// Decodes one proto::Batch at a time, reusing its buffers. A method returns false on invalid bytes.
class BatchDecoder {
 public:
  bool ParseCompressed(std::string_view frame);
  // The same for a frame of events alone, which leaves batch() as it was.
  bool Expand(std::string_view frame);
  // Keeps the whole rows of a batch that may end in mid-row.
  bool ParseRows(std::string_view rows);

  proto::Batch& batch() { return batch_; }

  // Replaces `events` with the batch's, numbered from `first_event` unless it is a checkpoint.
  bool Events(const Catalog& catalog, uint64_t first_event, std::vector<Event>& events);

 private:
  proto::Batch batch_;
  std::string expanded_;
  bool is_in_batch_ = false;  // If not, the events are in `expanded_`.
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> zstd_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_READ_BATCH_DECODER_H_
