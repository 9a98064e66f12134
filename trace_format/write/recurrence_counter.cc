#include "trace_format/write/recurrence_counter.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <vector>

namespace vramtrace {
namespace {

constexpr size_t kMostRecurrences = size_t{1} << 15;
constexpr int kStackBits = 32;

}  // namespace

void RecurrenceCounter::Count(const Event& event) {
  if (by_kind_and_stack_.size() >= kMostRecurrences) [[unlikely]] {
    std::vector<uint64_t> lasts;
    lasts.reserve(by_kind_and_stack_.size());
    for (const auto& [key, recurrence] : by_kind_and_stack_) lasts.push_back(recurrence.last);
    const auto median = lasts.begin() + std::ssize(lasts) / 2;
    std::ranges::nth_element(lasts, median);
    ForgetBurstsBefore(*median);
  }
  const uint64_t kind = static_cast<uint64_t>(event.kind) << kStackBits;
  // The other kinds are never forgotten, so past a limit their new stacks share an entry.
  const bool keeps_stack = event.kind == proto::ALLOC || others_ < kMostRecurrences / 4 ||
                           by_kind_and_stack_.contains(kind | event.stack);
  Recurrence& recurrence = by_kind_and_stack_[kind | (keeps_stack ? event.stack : 0)];
  others_ += recurrence.count == 0 && event.kind != proto::ALLOC ? 1 : 0;
  recurrence.Add(event);
}

void RecurrenceCounter::ForgetBurstsBefore(uint64_t event) {
  for (auto entry = by_kind_and_stack_.begin(); entry != by_kind_and_stack_.end();) {
    const bool is_stale = entry->first >> kStackBits == proto::ALLOC && entry->second.last < event;
    entry = is_stale ? by_kind_and_stack_.erase(entry) : std::next(entry);
  }
}

std::string RecurrenceCounter::Encode() const {
  using proto::Recurrences;
  std::string encoded;
  {
    protozero::pbf_writer chunk(encoded);
    protozero::pbf_writer message(chunk, proto::Chunk::kRecurrencesFieldNumber);
    const auto add_column = [&](int field, auto value_of) {
      protozero::packed_field_uint64 column(message, field);
      for (const auto& [key, each] : by_kind_and_stack_) column.add_element(value_of(key, each));
    };
    add_column(Recurrences::kKindFieldNumber,
               [](uint64_t key, auto&) { return key >> kStackBits; });
    add_column(Recurrences::kStackFieldNumber,
               [](uint64_t key, auto&) { return static_cast<StackId>(key); });
    add_column(Recurrences::kCountFieldNumber, [](uint64_t, auto& each) { return each.count; });
    add_column(Recurrences::kFirstEventFieldNumber,
               [](uint64_t, auto& each) { return each.first; });
    add_column(Recurrences::kLastEventFieldNumber, [](uint64_t, auto& each) { return each.last; });
    message.add_uint32(Recurrences::kOpenBurstFieldNumber, bursts_.open());
  }
  return encoded;
}

}  // namespace vramtrace
