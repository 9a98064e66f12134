#ifndef VRAMTRACE_TOOLS_MODEL_CALL_SITE_H_
#define VRAMTRACE_TOOLS_MODEL_CALL_SITE_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "trace_format/event.h"

namespace vramtrace {

// A frame, with a path short enough to print.
struct ResolvedFrame {
  proto::Frame frame;
  proto::Symbol symbol = {};  // For a native frame.
  std::string short_path = {};
};

// Operations that stand in for the stacks that a snapshot lacks.
inline constexpr const char* kOlderThanHistory = "(older than the history)";
inline constexpr const char* kBackwardPass = "(the backward pass)";

struct TensorType {
  std::vector<uint64_t> shape;
  std::string dtype;
};

// Where memory was asked for.
struct CallSite {
  std::vector<ResolvedFrame> stack;   // Innermost first.
  std::optional<ResolvedFrame> user;  // The user's line; missing only if there is no stack.
  std::optional<ResolvedFrame>
      package;  // The installed package's line under it, a framework's aside.
  std::optional<ResolvedFrame> caller;  // The user's next line outwards.
  std::optional<proto::Frame> operation;
  std::shared_ptr<const CallSite> forward;  // What made the autograd node that asked.
  StackId id = 0;
  bool is_in_helper = false;     // `user` only makes tensors for several callers.
  bool is_library_call = false;  // `user` only starts a library, as `trainer.train()` does.
  // Of one block or request.
  std::string module = {};
  std::optional<TensorType> tensor = std::nullopt;

  bool has_stand_in() const {
    return operation &&
           (operation->operation() == kOlderThanHistory || operation->operation() == kBackwardPass);
  }
  // The user's line that tells this site from others.
  const std::optional<ResolvedFrame>& own_line() const {
    return is_in_helper && caller ? caller : user;
  }
};

enum class Category : uint8_t {
  kParameters,
  kGradients,
  kOptimizerState,
  kActivations,
  kTemporaries,
  kWorkspaces,
  kInputs,
  kLogits,
  kKvCache,
  kCommunication,
  kGraphPools,
  kKept,
  kUnknown,
};

struct CategoryTotals {
  static constexpr size_t kSize = static_cast<size_t>(Category::kUnknown) + 1;
  std::array<uint64_t, kSize> bytes{};

  uint64_t& operator[](Category category) { return bytes[static_cast<size_t>(category)]; }
  uint64_t operator[](Category category) const { return bytes[static_cast<size_t>(category)]; }
};

// Live blocks that have a line, a stack, a library or a category in common.
struct AllocationGroup {
  CallSite site;  // Of the largest block.
  uint64_t bytes = 0;
  uint64_t blocks = 0;
  std::string name = {};  // Of the library or the module, if the blocks were grouped by that.
  Category category = Category::kUnknown;
  bool is_outside_pools = false;
};

inline bool IsSameLine(const proto::Frame& a, const proto::Frame& b) {
  return a.line() == b.line() && a.native_offset() == b.native_offset() && a.file() == b.file();
}
inline bool AreSameLine(const std::optional<ResolvedFrame>& a,
                        const std::optional<ResolvedFrame>& b) {
  return a && b ? IsSameLine(a->frame, b->frame) : !a && !b;
}

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_MODEL_CALL_SITE_H_
