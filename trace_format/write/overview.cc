#include "trace_format/write/overview.h"

#include <protozero/pbf_writer.hpp>
#include <utility>

namespace vramtrace {
namespace {

constexpr size_t kMostSpans = 1024;

}  // namespace

void OverviewBuilder::OpenSpan(const Event& event, const Ledger& ledger) {
  std::vector<High> highs(spans_.empty() ? 0 : spans_.back().highs.size());
  for (size_t device = 0; device < highs.size(); ++device) {
    highs[device] = High::Of(ledger.stats(static_cast<int>(device)));
  }
  if (spans_.size() == kMostSpans) Halve();
  spans_.push_back({event.index, event.time_us, std::move(highs)});
  next_span_ = event.index + span_events_;
}

void OverviewBuilder::Halve() {
  if (spans_.size() % 2 != 0) spans_.push_back(spans_.back());
  for (size_t i = 0; i < spans_.size() / 2; ++i) {
    Span merged = std::move(spans_[2 * i]);
    const std::vector<High>& later = spans_[2 * i + 1].highs;
    merged.highs.resize(later.size());
    for (size_t device = 0; device < later.size(); ++device) {
      merged.highs[device].Raise(later[device]);
    }
    spans_[i] = std::move(merged);
  }
  spans_.resize(spans_.size() / 2);
  span_events_ *= 2;
}

std::string OverviewBuilder::Encode(bool lacks_landmarks, size_t most_bytes) const {
  for (OverviewBuilder coarser = *this;; coarser.Halve()) {
    std::string encoded = coarser.EncodeSpans(lacks_landmarks);
    if (encoded.size() <= most_bytes || coarser.spans_.size() <= 1) return encoded;
  }
}

std::string OverviewBuilder::EncodeSpans(bool lacks_landmarks) const {
  using proto::Overview;
  std::string encoded;
  {
    protozero::pbf_writer chunk(encoded);
    protozero::pbf_writer overview(chunk, proto::Chunk::kOverviewFieldNumber);
    overview.add_bool(Overview::kLacksLandmarksFieldNumber, lacks_landmarks);
    for (const Span& each : spans_) {
      protozero::pbf_writer span(overview, Overview::kSpansFieldNumber);
      span.add_uint64(Overview::Span::kFirstEventFieldNumber, each.first_event);
      span.add_int64(Overview::Span::kTimeUsFieldNumber, each.time_us);
      for (size_t device = 0; device < each.highs.size(); ++device) {
        const auto [live, reserved, driver] = each.highs[device];
        if (live == 0 && reserved == 0 && driver == 0) continue;
        protozero::pbf_writer high(span, Overview::Span::kHighsFieldNumber);
        high.add_uint64(Overview::High::kDeviceFieldNumber, device);
        high.add_uint64(Overview::High::kLiveBytesFieldNumber, live);
        high.add_uint64(Overview::High::kReservedBytesFieldNumber, reserved);
        high.add_uint64(Overview::High::kDriverBytesFieldNumber, driver);
      }
    }
  }
  return encoded;
}

}  // namespace vramtrace
