#ifndef VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_ARENA_H_
#define VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_ARENA_H_

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <new>
#include <utility>
#include <vector>

#include "trace_format/bytes.h"
#include "trace_format/write/file.h"

namespace vramtrace {

// Memory that is freed all at once. Its pages are faulted in a block at a time, since one at a time
// they are a third of a snapshot's cost. Huge pages would be worse in a virtual machine.
class Arena {
 public:
  // Aligned to eight bytes.
  void* Allocate(size_t bytes) {
    bytes = RoundUp(bytes, sizeof(uint64_t));
    if (bytes > room_) [[unlikely]] {
      AddBlock(bytes);
    }
    room_ -= bytes;
    return std::exchange(next_, next_ + bytes);
  }

 private:
  void AddBlock(size_t least) {
    const size_t size = std::max(least, std::min((blocks_.size() + 1) * 32 * kKiB, kMiB));
    void* block = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (block == MAP_FAILED) throw std::bad_alloc();
    next_ = blocks_.emplace_back(static_cast<char*>(block), Unmap{size}).get();
    room_ = size;
  }

  std::vector<Mapping> blocks_;
  char* next_ = nullptr;
  size_t room_ = 0;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_ARENA_H_
