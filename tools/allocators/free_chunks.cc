#include "tools/allocators/free_chunks.h"

#include <ranges>

namespace vramtrace {

Chunk* FreeChunks::From(const Key& least) {
  for (size_t number = BinOf(std::get<0>(least)); number < bins_.size();) {
    const uint64_t word = occupied_[number / kWordBits] >> number % kWordBits;
    if (word == 0) {
      number += kWordBits - number % kWordBits;
      continue;
    }
    number += std::countr_zero(word);
    if (Chunk* first = FirstIn(bins_[number++], least)) return first;
  }
  return nullptr;
}

inline Chunk* FreeChunks::FirstIn(Bin& bin, const Key& least) {
  constexpr int kMostUnsorted = 64;
  Chunk* first = nullptr;
  const auto consider = [&](Chunk* chunk) {
    if (KeyOf(chunk) >= least && (first == nullptr || KeyOf(chunk) < KeyOf(first))) first = chunk;
  };
  int seen = 0;
  for (Chunk* chunk = bin.newest; chunk != nullptr; chunk = chunk->listing.older) {
    if (++seen > kMostUnsorted) {
      Sort(bin);
      break;
    }
    consider(chunk);
  }
  if (bin.sorted) {
    const auto entry = bin.sorted->lower_bound({least, nullptr});
    if (entry != bin.sorted->end()) consider(entry->second);
  }
  return first;
}

void FreeChunks::Sort(Bin& bin) {
  if (!bin.sorted) bin.sorted = std::make_unique<Tree>();
  for (Chunk* chunk = std::exchange(bin.newest, nullptr); chunk != nullptr;
       chunk = std::exchange(chunk->listing, {.is_sorted = true}).older) {
    bin.sorted->emplace(KeyOf(chunk), chunk);
  }
}

void FreeChunks::EraseSorted(Bin& bin, Chunk* chunk) {
  bin.sorted->erase({KeyOf(chunk), chunk});
  if (bin.sorted->empty()) bin.sorted.reset();
}

Chunk* FreeChunks::Largest() {
  for (Bin& bin : std::views::reverse(bins_)) {
    if (bin.newest != nullptr) Sort(bin);
    if (bin.sorted) return bin.sorted->rbegin()->second;
  }
  return nullptr;
}

std::vector<Chunk*> FreeChunks::All(uint64_t size) const {
  std::vector<Chunk*> all;
  for (const Bin& bin : bins_ | std::views::drop(BinOf(size))) {
    for (Chunk* chunk = bin.newest; chunk != nullptr; chunk = chunk->listing.older)
      all.push_back(chunk);
    if (!bin.sorted) continue;
    for (const auto& [key, chunk] : *bin.sorted) all.push_back(chunk);
  }
  std::erase_if(all, [size](const Chunk* chunk) { return chunk->size < size; });
  return all;
}

}  // namespace vramtrace
