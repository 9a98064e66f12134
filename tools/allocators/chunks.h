#ifndef VRAMTRACE_TOOLS_ALLOCATORS_CHUNKS_H_
#define VRAMTRACE_TOOLS_ALLOCATORS_CHUNKS_H_

#include <cstdint>
#include <deque>
#include <vector>

namespace vramtrace {

// A run of addresses inside one segment, linked to its neighbours there.
struct Chunk {
  enum State : uint8_t { kFree, kInUse, kUnmapped };

  // Where it stands among FreeChunks.
  struct Listing {
    Chunk* older = nullptr;
    Chunk* newer = nullptr;
    bool is_sorted = false;
  };

  uint64_t address = 0;
  uint64_t size = 0;
  Chunk* previous = nullptr;
  Chunk* next = nullptr;
  uint64_t segment_start = 0;
  uint64_t precedence = 0;  // Decides between free chunks of one size, before their addresses do.
  uint64_t freed_at = 0;
  uint32_t block_pool = 0;
  State state = kFree;
  Listing listing = {};

  uint64_t end() const { return address + size; }
  bool is_whole_segment() const { return previous == nullptr && next == nullptr; }
};

inline bool IsIn(const Chunk* chunk, Chunk::State state) {
  return chunk != nullptr && chunk->state == state;
}

// Owns chunks, and cuts and joins them.
class Chunks {
 public:
  Chunk* New(const Chunk& value) {
    if (spare_.empty()) return &all_.emplace_back(value);
    Chunk* chunk = spare_.back();
    spare_.pop_back();
    *chunk = value;
    return chunk;
  }
  void Delete(Chunk* chunk) { spare_.push_back(chunk); }

  // Leaves `chunk` its first `size` bytes, and returns the rest.
  Chunk* Split(Chunk* chunk, uint64_t size) {
    Chunk* rest = New(*chunk);
    rest->address += size;
    rest->size -= size;
    rest->previous = chunk;
    if (rest->next != nullptr) rest->next->previous = rest;
    chunk->size = size;
    chunk->next = rest;
    return rest;
  }

  // Joins `chunk` with the neighbours that are in its state, first calling `unlist` with each.
  template <typename Unlist>
  Chunk* Coalesce(Chunk* chunk, Unlist unlist) {
    if (IsIn(chunk->next, chunk->state)) {
      unlist(chunk->next);
      AbsorbNext(chunk);
    }
    if (IsIn(chunk->previous, chunk->state)) {
      chunk = chunk->previous;
      unlist(chunk);
      AbsorbNext(chunk);
    }
    return chunk;
  }

 private:
  void AbsorbNext(Chunk* chunk) {
    Chunk* absorbed = chunk->next;
    chunk->size += absorbed->size;
    chunk->next = absorbed->next;
    if (chunk->next != nullptr) chunk->next->previous = chunk;
    Delete(absorbed);
  }

  std::deque<Chunk> all_;
  std::vector<Chunk*> spare_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ALLOCATORS_CHUNKS_H_
