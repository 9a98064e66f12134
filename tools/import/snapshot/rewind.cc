#include "tools/import/snapshot/rewind.h"

#include <algorithm>
#include <ranges>
#include <stdexcept>

#include "absl/container/flat_hash_map.h"

namespace vramtrace::snapshot {
namespace {

// One record can name a terabyte of pages, so a small file could ask for any amount of work.
constexpr uint64_t kPagesInAnySnapshot = uint64_t{1} << 18;
constexpr uint64_t kPagesPerRecord = 1024;

template <typename Item>
using ByAddress = absl::flat_hash_map<uint64_t, Item>;

template <typename Item>
std::vector<Item> Sorted(const ByAddress<Item>& table) {
  std::vector<Item> items;
  items.reserve(table.size());
  for (const auto& [address, item] : table) items.push_back(item);
  std::ranges::sort(items, {}, &Item::address);
  return items;
}

// The frames of an entry that ends something say nothing of where that began.
Range WithoutFrames(Range range) {
  range.frames = {};
  return range;
}

class Rewinder {
 public:
  Rewinder(const Device& device, const Pages& pages) : pages_(pages) {
    for (const Block& block : device.blocks) blocks_[block.address] = block;
    for (const Segment& segment : device.segments) {
      for (const Segment& unit : segment.is_expandable ? pages.Of(segment) : std::vector{segment}) {
        segments_[unit.address] = unit;
      }
    }
    // A history can be told to skip these.
    has_free_requests_ = std::ranges::any_of(device.history, [](const Entry& entry) {
      return entry.action == Action::kFreeRequested || entry.action == Action::kFree;
    });
  }

  void Undo(Entry& entry) {
    switch (entry.action) {
      case Action::kAlloc:
        return UndoAlloc(entry);
      case Action::kFreeRequested:
        if (const auto block = blocks_.find(entry.address); block != blocks_.end()) {
          block->second.awaits_stream = false;
        }
        return;
      case Action::kFreeCompleted:
        return Restore(blocks_, Block{WithoutFrames(entry), 0, has_free_requests_});
      case Action::kFree:
        return Restore(blocks_, Block{WithoutFrames(entry)});
      case Action::kSegmentAlloc:
        return UndoGrowth(entry.address, entry);
      case Action::kSegmentFree:
        return Restore(segments_, Segment{WithoutFrames(entry)});
      case Action::kSegmentMap:
        for (const Segment& page : pages_.Of(entry)) UndoGrowth(page.address, entry);
        return;
      case Action::kSegmentUnmap:
        for (const Segment& page : pages_.Of(WithoutFrames(entry))) Restore(segments_, page);
        return;
      case Action::kOutOfMemory:
        return;
    }
  }

  Start Finish() const { return {Sorted(segments_), Sorted(blocks_), is_consistent_}; }

 private:
  template <typename Item>
  void Restore(ByAddress<Item>& table, const Item& item) {
    is_consistent_ &= table.insert_or_assign(item.address, item).second;
  }

  void UndoAlloc(Entry& entry) {
    const auto block = blocks_.find(entry.address);
    is_consistent_ &= block != blocks_.end();
    if (block == blocks_.end()) return;
    const uint64_t rounding = SaturatingSub(block->second.held, entry.size);
    if (rounding <= UINT32_MAX) entry.rounding = rounding;
    blocks_.erase(block);
  }

  void UndoGrowth(uint64_t address, Entry& entry) {
    const auto segment = segments_.extract(address);
    is_consistent_ &= !segment.empty();
    if (segment && entry.private_pool == 0) entry.private_pool = segment.mapped().private_pool;
  }

  const Pages& pages_;
  ByAddress<Block> blocks_;
  ByAddress<Segment> segments_;
  bool has_free_requests_ = false;
  bool is_consistent_ = true;
};

}  // namespace

Pages::Pages(const Device& device, const Settings& settings)
    : small_(settings.PageSize(true)), large_(settings.PageSize(false)) {
  uint64_t allowed =
      kPagesInAnySnapshot + kPagesPerRecord * (device.segments.size() + device.history.size());
  const auto survey = [&](const Range& run, bool is_small) {
    is_small = is_small || run.size % large_ != 0;
    const uint64_t count = run.size / (is_small ? small_ : large_);
    if (count > allowed) throw std::invalid_argument("the snapshot maps an implausible amount");
    allowed -= count;
    for (uint64_t i = 0; is_small && i < count; ++i) small_pages_.insert(run.address + i * small_);
  };
  for (const Segment& segment : device.segments) {
    if (segment.is_expandable) survey(segment, segment.is_small);
  }
  for (const Entry& entry : device.history) {
    if (entry.action == Action::kSegmentMap || entry.action == Action::kSegmentUnmap) {
      survey(entry, false);
    }
  }
}

std::vector<Segment> Pages::Of(const Range& run) const {
  const bool is_small = small_pages_.contains(run.address);
  Segment page{run, true, is_small};
  page.size = is_small ? small_ : large_;
  std::vector<Segment> pages;
  for (; page.address + page.size <= run.address + run.size; page.address += page.size) {
    pages.push_back(page);
  }
  return pages;
}

Start Rewind(Device& device, const Pages& pages) {
  Rewinder rewinder(device, pages);
  for (Entry& entry : std::views::reverse(device.history)) rewinder.Undo(entry);
  return rewinder.Finish();
}

}  // namespace vramtrace::snapshot
