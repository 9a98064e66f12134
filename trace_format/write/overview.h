#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_OVERVIEW_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_OVERVIEW_H_

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "trace_format/ledger.h"

namespace vramtrace {

// Builds a proto::Overview in bounded memory: spans are merged in pairs as the run grows.
class OverviewBuilder {
 public:
  // `ledger` has the event applied.
  void Observe(const Event& event, const Ledger& ledger) {
    if (event.index >= next_span_) [[unlikely]] {
      OpenSpan(event, ledger);
    }
    if (!Persists(event.kind)) return;
    std::vector<High>& highs = spans_.back().highs;
    if (event.device >= highs.size()) highs.resize(event.device + 1);
    highs[event.device].Raise(High::Of(ledger.stats(event.device)));
  }

  // An encoded proto::Chunk, with fewer spans if it would take more than `most_bytes`.
  std::string Encode(bool lacks_landmarks, size_t most_bytes) const;

 private:
  struct High {
    uint64_t live = 0;
    uint64_t reserved = 0;
    uint64_t driver = 0;

    static High Of(const MemoryStats& stats) { return {stats.live, stats.reserved, stats.driver}; }
    void Raise(const High& other) {
      live = std::max(live, other.live);
      reserved = std::max(reserved, other.reserved);
      driver = std::max(driver, other.driver);
    }
  };
  struct Span {
    uint64_t first_event = 0;
    int64_t time_us = 0;
    std::vector<High> highs;  // By device.
  };

  void OpenSpan(const Event& event, const Ledger& ledger);
  void Halve();
  std::string EncodeSpans(bool lacks_landmarks) const;

  std::vector<Span> spans_;
  uint64_t span_events_ = 1024;
  uint64_t next_span_ = 0;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_OVERVIEW_H_
