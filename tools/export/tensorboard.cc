// Field numbers are those of TensorBoard's event.proto and summary.proto.
#include "tools/export/tensorboard.h"

#include <nmmintrin.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <protozero/pbf_builder.hpp>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/analysis/ledger_cursor.h"
#include "tools/analysis/starting_state.h"
#include "tools/export/buffer.h"

namespace vramtrace::exports {
namespace {

// NOLINTNEXTLINE(performance-enum-size): protozero asks for this type.
enum class SummaryEvent : protozero::pbf_tag_type {
  kWallTime = 1,
  kStep = 2,
  kFileVersion = 3,
  kSummary = 5,
  kSource = 10
};
constexpr int kWriterField = 1;
constexpr int kValueField = 1;
constexpr int kTagField = 1;
constexpr int kSimpleValueField = 2;

// CRC-32C, masked as TFRecord has it.
[[gnu::target("sse4.2")]] uint32_t ChecksumOf(std::string_view bytes) {
  uint32_t crc = UINT32_MAX;
  for (const char byte : bytes) crc = _mm_crc32_u8(crc, byte);
  return std::rotr(~crc, 15) + 0xa282ead8;
}

template <typename Number>
std::string LittleEndian(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string RecordOf(const std::string& event) {
  const std::string length = LittleEndian(uint64_t{event.size()});
  return length + LittleEndian(ChecksumOf(length)) + event + LittleEndian(ChecksumOf(event));
}

// The memory of one step or second.
struct Scalars {
  uint64_t number = 0;
  int64_t time_us = 0;
  uint64_t live_at_start = 0;
  uint64_t peak_live = 0;
  uint64_t peak_reserved = 0;
};

std::string RecordOf(const Scalars& scalars, const Diagnosis& diagnosis,
                     const std::string& process) {
  std::string bytes;
  protozero::pbf_builder<SummaryEvent> event(bytes);
  event.add_double(SummaryEvent::kWallTime,
                   (static_cast<double>(diagnosis.process.start_unix_us()) +
                    static_cast<double>(scalars.time_us)) /
                       1e6);
  event.add_uint64(SummaryEvent::kStep, scalars.number);
  {
    protozero::pbf_writer summary(event, std::to_underlying(SummaryEvent::kSummary));
    for (const auto& [name, size] : {std::pair("live_at_start", scalars.live_at_start),
                                     {"peak_live", scalars.peak_live},
                                     {"peak_reserved", scalars.peak_reserved}}) {
      protozero::pbf_writer value(summary, kValueField);
      value.add_string(
          kTagField,
          absl::StrCat(diagnosis.trends.steps.empty() ? "gpu_memory_by_second/" : "gpu_memory/",
                       name, "_gib", process.empty() ? "" : "/", process));
      value.add_float(kSimpleValueField, static_cast<float>(size) / static_cast<float>(kGiB));
    }
  }
  return RecordOf(bytes);
}

}  // namespace

std::string_view TensorBoardOpening() {
  static const std::string record = [] {
    std::string bytes;
    protozero::pbf_builder<SummaryEvent> event(bytes);
    event.add_string(SummaryEvent::kFileVersion, "brain.Event:2");
    protozero::pbf_writer(event, std::to_underlying(SummaryEvent::kSource))
        .add_string(kWriterField, "vramtrace");
    return RecordOf(bytes);
  }();
  return record;
}

void WriteTensorBoard(TraceReader& trace, const Diagnosis& diagnosis, const std::string& process,
                      const ByteSink& sink) {
  if (!diagnosis.main_device) return;
  const DeviceSummary& device = *diagnosis.main_device;
  const std::vector<Step>& steps = diagnosis.trends.steps;
  auto next_step = steps.begin();
  Buffer out(sink);
  std::optional<Scalars> open;
  uint64_t live = 0;
  LedgerCursor cursor(trace, SaturatingSub(EndOfStartingState(trace), 1));
  while (const Event* event = cursor.Next()) {
    std::optional<uint64_t> begun;
    while (next_step != steps.end() && next_step->start.event <= event->index)
      begun = next_step++->number;
    const auto second = static_cast<uint64_t>(event->time_us / 1'000'000);
    if (steps.empty() && (!open || second > open->number)) begun = second;
    if (begun) {
      if (open) out.Append(RecordOf(*open, diagnosis, process));
      open = {*begun, event->time_us, live};
    }
    const MemoryStats& stats = cursor.ledger().stats(device.ordinal);
    live = device.has_pool ? stats.live : stats.driver - stats.driver_rounding;
    if (!open) continue;
    open->peak_live = std::max(open->peak_live, live);
    open->peak_reserved =
        std::max(open->peak_reserved, device.has_pool ? stats.reserved : stats.driver);
  }
  if (open) out.Append(RecordOf(*open, diagnosis, process));
  out.Flush();
}

}  // namespace vramtrace::exports
