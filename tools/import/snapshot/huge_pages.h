#ifndef VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_HUGE_PAGES_H_
#define VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_HUGE_PAGES_H_

#include <sys/mman.h>

#include <memory_resource>

#include "tools/bytes.h"

namespace vramtrace {

// Asks for huge pages under large blocks. Page faults are otherwise a third of a snapshot's time.
class HugePages : public std::pmr::memory_resource {
 public:
  static HugePages* Get() {
    static HugePages resource;
    return &resource;
  }

 private:
  static constexpr size_t kPage = 2 * kMiB;

  void* do_allocate(size_t bytes, size_t alignment) override {
    void* block = heap_->allocate(bytes, bytes < kPage ? alignment : kPage);
    if (bytes >= kPage) madvise(block, bytes, MADV_HUGEPAGE);
    return block;
  }
  void do_deallocate(void* block, size_t bytes, size_t alignment) override {
    heap_->deallocate(block, bytes, bytes < kPage ? alignment : kPage);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  memory_resource* heap_ = std::pmr::new_delete_resource();
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_HUGE_PAGES_H_
