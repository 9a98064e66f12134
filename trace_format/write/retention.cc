#include "trace_format/write/retention.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <utility>

#include "trace_format/bytes.h"

namespace vramtrace {
namespace {

constexpr uint64_t kMostKeptInRam = 4 * kMiB;
constexpr uint64_t kMostDefinitionsInRam = 8 * kMiB;
// Files lie on whole pages, which matters where a trace may take only a few.
constexpr uint64_t kPartlyUsedPages = 12 * kKiB;
constexpr uint64_t kGrowthsPerSize = 16;
// A flush may always copy this much, so a small trace is done in one.
constexpr uint64_t kFirstCopyBytes = kMiB;
constexpr uint64_t kMostSpreadCheckpoints = 64;

}  // namespace

bool Retention::IsFull(uint64_t chunk_bytes) const {
  return chunk_bytes + kPartlyUsedPages >= max_bytes_ / 16 * 9;
}

void Retention::StartInterval(Storage& storage, uint64_t first_event, std::string_view checkpoint) {
  const uint64_t begin = intervals_.back().end = storage.size();
  storage.AppendChunk(checkpoint);
  intervals_.push_back(
      {.first_event = first_event, .begin = begin, .checkpoint_bytes = storage.size() - begin});
}

// The first checkpoint in each of equal spans of the run. The spans only ever merge in pairs, so
// a later drop wants none that an earlier one let go.
std::vector<size_t> Retention::SpreadCheckpoints(uint64_t most_bytes) const {
  const uint64_t events = intervals_.back().first_event;
  for (uint64_t span = std::bit_ceil(events / kMostSpreadCheckpoints + 1); span < events;
       span *= 2) {
    std::vector<size_t> numbers;
    uint64_t bytes = 0;
    for (uint64_t number = 0, next_span = span; number + 1 < intervals_.size(); ++number) {
      const Interval& interval = intervals_[number];
      if (interval.checkpoint_bytes == 0 || interval.first_event < next_span) continue;
      next_span = (interval.first_event / span + 1) * span;
      numbers.push_back(number);
      bytes += interval.checkpoint_bytes;
    }
    if (bytes <= most_bytes) return numbers;
  }
  return {};
}

Retention::Choice Retention::Choose(uint64_t most_bytes) const {
  const size_t count = intervals_.size() - 1;
  Choice choice{.keeps = std::vector(count, Interval::kDefinitions),
                .bytes = EncodeOverview(false).size() + intervals_.back().checkpoint_bytes};
  for (size_t number = 0; number < count; ++number) {
    choice.bytes += intervals_[number].BytesOf(Interval::kDefinitions);
  }

  const auto keep = [&](size_t number, uint64_t limit,
                        Interval::Contents wanted = Interval::kEvents) {
    const Interval& interval = intervals_[number];
    Interval::Contents& kept = choice.keeps[number];
    const uint64_t bytes = SaturatingSub(interval.BytesOf(wanted), interval.BytesOf(kept));
    if (kept < wanted && wanted <= interval.contents && choice.bytes + bytes <= limit) {
      choice.bytes += bytes;
      kept = wanted;
    }
    return kept >= wanted;
  };
  const auto interval_of = [&](uint64_t event) {
    const auto after = std::ranges::upper_bound(intervals_, event, {}, &Interval::first_event);
    return std::min<size_t>(after - intervals_.begin(), count) - 1;
  };
  keep(count - 1, UINT64_MAX);
  if (const auto failure = retained_events_.LatestFailure())
    keep(interval_of(*failure), UINT64_MAX);
  for (const uint64_t event : retained_events_.All()) {
    choice.lacks_landmarks |= !keep(interval_of(event), most_bytes);
  }
  for (const size_t number : SpreadCheckpoints(SaturatingSub(most_bytes, choice.bytes) / 2)) {
    keep(number, most_bytes, Interval::kCheckpoint);
  }
  for (size_t number = count; number > 0 && keep(number - 1, most_bytes);) --number;
  return choice;
}

std::string Retention::EncodeOverview(bool lacks_landmarks) const {
  return overview_.Encode(lacks_landmarks, max_bytes_ / 16);
}

Compaction Retention::CompactionOf(Choice choice) const {
  return {{intervals_.begin(), intervals_.end() - 1},
          std::move(choice.keeps),
          EncodeOverview(choice.lacks_landmarks)};
}

bool Retention::FitsInRam() const {
  uint64_t bytes = 0;
  for (const Interval& interval : intervals_) bytes += interval.definition_bytes;
  return bytes <= kMostDefinitionsInRam;
}

bool Retention::BeginDrop(Storage& storage, const Unlocked& unlocked) {
  Choice choice = Choose(max_bytes_ / 4);
  if (choice.bytes > max_bytes_ / 4 && FitsInRam()) return false;
  drop_ = std::make_unique<Drop>(CompactionOf(std::move(choice)), storage.size());
  drop_->draft = storage.NewDraft(max_bytes_ / 3, unlocked);
  return true;
}

bool Retention::ContinueDrop(Storage& storage, bool hurries, const Unlocked& unlocked) {
  Compaction& compaction = drop_->compaction;
  const uint64_t growth = max_bytes_ / kGrowthsPerSize;
  const uint64_t grown = storage.size() - drop_->size_at_start;
  // What the trace gains meanwhile has to be copied too.
  const uint64_t pace = (compaction.bytes_to_read() + growth) / (growth + 1) + 1;
  const uint64_t due = hurries || grown >= growth ? UINT64_MAX : kFirstCopyBytes + grown * pace;
  if (!compaction.Advance(due, storage, *drop_->draft, unlocked)) return false;

  const uint64_t begin = std::max(drop_->copied_end, compaction.end_in_trace());
  const uint64_t left =
      SaturatingSub(due, compaction.bytes_read() + begin - compaction.end_in_trace());
  const bool is_last = storage.size() - begin <= left;
  drop_->copied_end = is_last ? storage.size() : begin + left;
  storage.Copy(begin, drop_->copied_end, *drop_->draft, unlocked);
  return is_last;
}

void Retention::FinishDrop(Storage& storage, const Unlocked& unlocked) {
  storage.Replace(*drop_->draft, drop_->copied_end, unlocked);
  Renumber(drop_->compaction);
  drop_.reset();
}

void Retention::CancelDrop(const Unlocked& unlocked) noexcept {
  if (std::unique_ptr<Drop> drop = std::move(drop_)) unlocked([&drop] { drop.reset(); });
}

void Retention::DropInRam(Storage& storage) {
  if (!FitsInRam()) ThrowErrno(EFBIG);
  Compaction compaction =
      CompactionOf(Choose(std::min(max_bytes_ / 4, Choose(0).bytes + kMostKeptInRam)));
  ReplacementFile replacement;
  compaction.Advance(UINT64_MAX, storage, replacement, WithoutUnlocking);
  storage.Copy(compaction.end_in_trace(), storage.size(), replacement, WithoutUnlocking);
  storage.ReplaceInRam(std::move(replacement).TakeBytes());
  Renumber(compaction);
}

// The intervals that came after the compaction's were copied as they were.
void Retention::Renumber(const Compaction& compaction) {
  std::vector<Interval> kept = compaction.kept();
  const uint64_t shift = kept.back().end - compaction.end_in_trace();  // Modulo 2^64.
  for (size_t number = compaction.interval_count(); number < intervals_.size(); ++number) {
    Interval& later = kept.emplace_back(intervals_[number]);
    later.begin += shift;
    later.end += shift;
  }
  intervals_ = std::move(kept);
}

}  // namespace vramtrace
