#ifndef VRAMTRACE_TOOLS_ALLOCATORS_FREE_CHUNKS_H_
#define VRAMTRACE_TOOLS_ALLOCATORS_FREE_CHUNKS_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "tools/allocators/chunks.h"

namespace vramtrace {

// Free chunks in the order of best fit. A chunk must not change while it is here.
//
// Keeping one tree of them all would be most of a model's work. So each narrow class of size has a
// bin. Most chunks are joined to another process before any search reaches theirs, so a bin is put
// in order only when a search finds it crowded.
class FreeChunks {
 public:
  void Insert(Chunk* chunk) {
    const size_t number = BinOf(chunk->size);
    if (number >= bins_.size()) [[unlikely]] {
      bins_.resize(number + 1);
    }
    Bin& bin = bins_[number];
    chunk->listing = {.older = bin.newest};
    if (bin.newest != nullptr) bin.newest->listing.newer = chunk;
    bin.newest = chunk;
    occupied_[number / kWordBits] |= uint64_t{1} << number % kWordBits;
  }

  void Erase(Chunk* chunk) {
    const size_t number = BinOf(chunk->size);
    Bin& bin = bins_[number];
    if (const auto [older, newer, is_sorted] = chunk->listing; is_sorted) {
      EraseSorted(bin, chunk);
    } else {
      (newer != nullptr ? newer->listing.older : bin.newest) = older;
      if (older != nullptr) older->listing.newer = newer;
    }
    const bool is_empty = bin.newest == nullptr && !bin.sorted;
    occupied_[number / kWordBits] &= ~(uint64_t{is_empty} << number % kWordBits);
  }

  // Each of these is null if there is none.
  Chunk* AtLeast(uint64_t size) { return From({size, 0, 0}); }
  Chunk* After(const Chunk* chunk) {
    return From({chunk->size, chunk->precedence, chunk->address + 1});
  }
  Chunk* Largest();

  // Those of at least `size` bytes, in no particular order. A copy, so that they can be erased.
  std::vector<Chunk*> All(uint64_t size = 0) const;

 private:
  static constexpr size_t kWordBits = 64;
  static constexpr int kFractionBits = 6;

  using Key = std::tuple<uint64_t, uint64_t, uint64_t>;
  using Tree = absl::btree_set<std::pair<Key, Chunk*>>;
  struct Bin {
    Chunk* newest = nullptr;       // Of those that are not sorted.
    std::unique_ptr<Tree> sorted;  // Never empty.
  };

  static Key KeyOf(const Chunk* chunk) { return {chunk->size, chunk->precedence, chunk->address}; }

  // The exponent and the first bits, as of a floating-point number, so it never falls with size.
  static size_t BinOf(uint64_t size) {
    const uint64_t units = size >> 8;
    const int shift = std::max(0, static_cast<int>(std::bit_width(units)) - kFractionBits - 1);
    return (static_cast<size_t>(shift) << kFractionBits) + (units >> shift);
  }

  Chunk* From(const Key& least);
  static Chunk* FirstIn(Bin& bin, const Key& least);
  static void Sort(Bin& bin);
  static void EraseSorted(Bin& bin, Chunk* chunk);

  std::vector<Bin> bins_;
  std::array<uint64_t, size_t{1} << kFractionBits> occupied_{};
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ALLOCATORS_FREE_CHUNKS_H_
