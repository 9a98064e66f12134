#ifndef VRAMTRACE_PRELOAD_STACKS_OPERATION_H_
#define VRAMTRACE_PRELOAD_STACKS_OPERATION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace vramtrace::preload {

// What a framework that runs graphs says that it is allocating for.
struct Operation {
  std::string_view name;  // Empty if it does not say.
  std::string shape = {};
  uint64_t step = 0;
  std::optional<uint64_t> node = std::nullopt;  // Its number, if it is one of autograd's.
};

// While this lives, the operation is the innermost frame of the thread's stacks. If the thread has
// no Python frames, it counts as a helper.
class OperationScope {
 public:
  explicit OperationScope(const Operation& operation)
      : outer_(std::exchange(current_, &operation)) {}
  OperationScope(const OperationScope&) = delete;
  OperationScope& operator=(const OperationScope&) = delete;
  ~OperationScope() { current_ = outer_; }

  static const Operation* Current() { return current_; }

 private:
  static inline constinit thread_local const Operation* current_ = nullptr;
  const Operation* outer_;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_STACKS_OPERATION_H_
