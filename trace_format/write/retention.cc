#include "trace_format/write/retention.h"

#include <zstd.h>

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <system_error>
#include <utility>

#include "trace_format/bytes.h"
#include "trace_format/write/batch_encoder.h"

namespace vramtrace {
namespace {

using proto::Chunk;

constexpr uint64_t kMostKeptInRam = 4 * kMiB;
// The tail lies on whole pages, which matters where a trace may take only a few.
constexpr uint64_t kPagesAroundTail = 12 * kKiB;

// Empty if the chunk defines nothing.
std::string WithoutEvents(const std::string& chunk) {
  std::string kept;
  for (protozero::pbf_reader fields(chunk); fields.next();) {
    const uint32_t field = fields.tag();
    std::string bytes;
    if (field == Chunk::kRowsFieldNumber) {
      bytes = DefinitionsIn(fields.get_bytes());
    } else if (field == Chunk::kDefinitionsFieldNumber) {
      bytes = fields.get_bytes();
      if (ZSTD_getFrameContentSize(bytes.data(), bytes.size()) == 0) bytes.clear();
    } else {
      fields.skip();
    }
    if (!bytes.empty()) protozero::pbf_writer(kept).add_bytes(field, bytes);
  }
  return kept;
}

}  // namespace

bool Retention::IsFull(uint64_t chunk_bytes, uint64_t tail_bytes) const {
  chunk_bytes += kPagesAroundTail;
  return chunk_bytes >= max_bytes_ / 8 * 5 || chunk_bytes + tail_bytes >= max_bytes_;
}

void Retention::StartInterval(Storage& storage, uint64_t first_event, std::string_view checkpoint) {
  intervals_.back().end = storage.size();
  intervals_.push_back({.first_event = first_event, .begin = storage.size()});
  storage.AppendChunk(checkpoint);
}

Retention::Choice Retention::Choose(uint64_t most_bytes, uint64_t other_bytes) const {
  Choice choice{.keeps = std::vector<bool>(intervals_.size()), .bytes = other_bytes};
  for (const Interval& interval : intervals_) choice.bytes += interval.definition_bytes;

  const auto keep = [&](size_t number, uint64_t limit) {
    const Interval& interval = intervals_[number];
    const uint64_t bytes = SaturatingSub(interval.end - interval.begin, interval.definition_bytes);
    if (!choice.keeps[number] && interval.has_events && choice.bytes + bytes <= limit) {
      choice.bytes += bytes;
      choice.keeps[number] = true;
    }
    return static_cast<bool>(choice.keeps[number]);
  };
  const auto stretch_of = [this](uint64_t event) -> size_t {
    const auto after = std::ranges::upper_bound(intervals_, event, {}, &Interval::first_event);
    return after - intervals_.begin() - 1;
  };
  keep(intervals_.size() - 1, UINT64_MAX);
  if (const auto failure = retained_events_.LatestFailure()) keep(stretch_of(*failure), UINT64_MAX);
  for (const uint64_t event : retained_events_.All()) {
    choice.lacks_landmarks |= !keep(stretch_of(event), most_bytes);
  }
  for (size_t number = intervals_.size(); number > 0 && keep(number - 1, most_bytes);) --number;
  return choice;
}

std::vector<Retention::Interval> Retention::CopyChosen(const Choice& choice, Storage& storage,
                                                       ReplacementFile& replacement) const {
  std::vector<Interval> kept;
  for (size_t number = 0; number < intervals_.size(); ++number) {
    const Interval& old = intervals_[number];
    const bool keeps = choice.keeps[number];
    if (keeps || kept.empty() || kept.back().has_events) {
      kept.push_back({old.first_event, replacement.size(), 0, 0, keeps});
    }
    if (keeps || !old.has_events) {
      storage.Copy(old.begin, old.end, replacement);
    } else {
      for (uint64_t offset = old.begin; old.definition_bytes != 0 && offset < old.end;) {
        const std::string definitions = WithoutEvents(storage.ReadChunk(offset));
        if (!definitions.empty()) replacement.Append(definitions);
      }
    }
    Interval& fresh = kept.back();
    fresh.end = replacement.size();
    fresh.definition_bytes = keeps ? old.definition_bytes : fresh.end - fresh.begin;
  }
  return kept;
}

void Retention::DropOldEvents(Storage& storage, uint64_t first_event, std::string_view checkpoint,
                              bool may_use_new_file) {
  intervals_.back().end = storage.size();
  const uint64_t quarter = max_bytes_ / 4;
  const uint64_t overview_bytes = quarter / 4;
  const uint64_t other_bytes = overview_.Encode(false, overview_bytes).size() + checkpoint.size();
  Choice choice = Choose(quarter, other_bytes);
  std::vector<Interval> kept;
  const auto fill = [&](ReplacementFile& replacement) {
    replacement.Append(overview_.Encode(choice.lacks_landmarks, overview_bytes));
    kept = CopyChosen(choice, storage, replacement);
    kept.push_back({.first_event = first_event, .begin = replacement.size()});
    replacement.Append(checkpoint);
  };
  bool is_rewritten = false;
  try {
    if (may_use_new_file && choice.bytes <= quarter) {
      storage.Rewrite(fill);
      is_rewritten = true;
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): RAM is tried next.
  }
  if (!is_rewritten) {
    choice = Choose(std::min(quarter, Choose(0, other_bytes).bytes + kMostKeptInRam), other_bytes);
    storage.RewriteInRam(fill);
  }
  intervals_ = std::move(kept);
}

}  // namespace vramtrace
