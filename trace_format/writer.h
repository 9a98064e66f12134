#ifndef VRAMTRACE_TRACE_FORMAT_WRITER_H_
#define VRAMTRACE_TRACE_FORMAT_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trace_format/batch_encoder.h"
#include "trace_format/definitions.h"
#include "trace_format/event.h"
#include "trace_format/ledger.h"
#include "trace_format/retention.h"
#include "trace_format/row_encoder.h"
#include "trace_format/storage.h"

namespace vramtrace {

// Writes one trace. Whatever a call adds is in the page cache when it returns. A full tail is
// sealed into a compressed chunk on the spot, so the file is compact however the process ends.
//
// Not thread-safe. After any exception, only Stop and what follows it may be called.
class TraceWriter {
 public:
  // Old events are dropped as needed to stay within `max_bytes`; see Retention.
  TraceWriter(const std::string& path, const define::Process& process,
              uint64_t max_bytes = UINT64_MAX);

  OriginId Define(const define::Origin& origin) { return Numbered(origin, origins_); }
  FrameId Define(const define::Frame& frame) { return Numbered(frame, frames_); }
  StackId Define(const define::Stack& stack) { return Numbered(stack, stacks_); }
  LabelId Define(const define::Label& label) { return Numbered(label, labels_); }

  // For the definitions that have no number.
  template <typename Definition>
  void State(const Definition& definition) {
    AddDefinition(define::Encode(definition));
  }

  // Numbers the event. One that ends another and has no size gets that one's, or is left out if
  // that one was never seen. That takes longer, so callers that know the size give it.
  void Append(Event event);

  // Brings all events into a file of the trace's name, if the newest are on the node alone or the
  // file was deleted.
  void Safeguard();

  // Events may still follow, at a higher cost: other threads run on while a process exits.
  void Finish(const define::Ending& ending);

  // Gives up for good and leaves `error` in the header. Later events are only counted.
  void Stop(int error) noexcept { storage_.MarkStopped(error); }
  void CountLostEvent() noexcept { storage_.CountLostEvent(); }
  // Takes the place of Finish after that.
  void Abandon() noexcept { storage_.Abandon(events_ - sealed_events_); }

  // The last call in a forked child.
  void LetGo() noexcept { storage_.LetGo(); }

  const std::string& path() const { return storage_.path(); }
  const LiveSet& live() {
    if (!backlog_.empty()) CatchUp();
    return ledger_.live();
  }
  const Books& books() const { return books_; }
  BookId BookOf(const define::Origin& origin) { return books_.Of(origin.layer, origin.pool()); }

 private:
  template <typename Definition>
  uint32_t Numbered(const Definition& definition, uint32_t& count) {
    State(definition);
    return ++count;
  }

  void CatchUp();
  void AddDefinition(std::string_view field);
  void Reserve(size_t bytes) {
    if (storage_.tail().empty() || bytes > storage_.tail_room()) [[unlikely]] {
      OpenTail(bytes);
    }
  }
  void OpenTail(size_t least_bytes);
  void CopyToTail(std::string_view bytes);
  void Seal();
  void SealAndTrim();
  void CheckpointIfDue();

  Storage storage_;
  RowEncoder rows_;  // Of the tail.
  // In the tail, but not yet in the three below. Between two events a job runs enough code to empty
  // the caches, so these go faster many at a time.
  std::vector<Event> backlog_;
  BatchEncoder batch_;
  Ledger ledger_;
  Retention retention_;
  Books books_;
  uint64_t events_ = 0;
  uint64_t sealed_events_ = 0;
  uint64_t events_at_checkpoint_ = 0;
  uint64_t checkpoint_bytes_ = 0;
  uint32_t origins_ = 0;
  uint32_t frames_ = 0;
  uint32_t stacks_ = 0;
  uint32_t labels_ = 0;
  bool finished_ = false;
};

[[gnu::always_inline]] inline void TraceWriter::Append(Event event) {
  constexpr size_t kMaxBacklog = size_t{1} << 15;
  constexpr size_t kBytesAhead = 256;
  if (const proto::Kind kind = KindEndedBy(event.kind);
      event.size == 0 && kind != proto::KIND_UNKNOWN) {
    const Event* ended = live().Find(event.book, kind, event.address);
    if (ended == nullptr) return;
    event.size = ended->size;
  }
  Reserve(RowEncoder::kMaxRowBytes);
  storage_.CommitToTail(rows_.WriteRow(event, storage_.tail_end()));
  event.index = events_++;
  backlog_.emplace_back() = event;
  // Allocators take locks all the time, and each of those waits for our stores to reach the cache.
  __builtin_prefetch(storage_.tail_end() + kBytesAhead, 1);
  __builtin_prefetch(reinterpret_cast<const char*>(&backlog_.back()) + kBytesAhead, 1);
  if (backlog_.size() == kMaxBacklog) CatchUp();
  if (finished_) SealAndTrim();
}

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITER_H_
