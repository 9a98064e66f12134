#include "preload/core/lock_scope.h"

#include <memory>
#include <new>
#include <utility>

#include "preload/core/keep_errno.h"

namespace vramtrace::preload {

// NOLINTBEGIN(bugprone-empty-catch): no event depends on such work, and a flush is asked for again.

void LockScope::WhenUnlocked(std::function<void()> work) noexcept try {
  const LockScope runs_it_if_outermost;
  if (put_off_ == nullptr) put_off_ = new std::vector<std::function<void()>>;
  put_off_->push_back(std::move(work));
} catch (const std::bad_alloc&) {
}

void LockScope::RunPutOff() noexcept {
  const KeepErrno keep_errno;
  const std::unique_ptr<std::vector<std::function<void()>>> all(std::exchange(put_off_, nullptr));
  for (const std::function<void()>& work : *all) {
    try {
      work();
    } catch (const std::bad_alloc&) {
    }
  }
}

// NOLINTEND(bugprone-empty-catch)

}  // namespace vramtrace::preload
