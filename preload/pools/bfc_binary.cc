#include "preload/pools/bfc_binary.h"

#include <array>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "preload/core/load_unaligned.h"
#include "preload/pools/hidden_symbols.h"
#include "preload/pools/patch.h"

namespace vramtrace::preload::bfc {
namespace {

using namespace std::string_view_literals;

constexpr size_t kNameSlot = 2;
constexpr size_t kAllocateSlot = 4;
// Counted from the anchor, which is TracksAllocationSizes.
constexpr size_t kChunkSizeOffset = 3;
constexpr size_t kStatisticsOffset = 6;

struct Layout {
  size_t anchor;
  size_t deallocate;
};
// Releases have added overloads of AllocateRaw and DeallocateRaw.
constexpr std::array<Layout, 3> kLayouts = {{{6, 5}, {7, 5}, {10, 7}}};

// std::optional<tsl::AllocatorStats>, with room for it to grow.
struct Statistics {
  std::array<int64_t, 64> words;
};

// What a function returns, if it does nothing but return a constant.
std::optional<bool> ConstantOf(const void* function) {
  const auto* code = static_cast<const char*>(function);
  const auto skip = [&code](std::string_view bytes) {
    for (size_t i = 0; i < bytes.size(); ++i) {
      if (code[i] != bytes[i]) return false;
    }
    code += bytes.size();
    return true;
  };
  skip("\xf3\x0f\x1e\xfa");                                           // endbr64
  skip("\x55\x48\x89\xe5");                                           // push %rbp; mov %rsp,%rbp
  const bool is_true = skip("\xb0\x01") || skip("\xb8\x01\0\0\0"sv);  // mov $1,%al or %eax
  if (!is_true && !skip("\x31\xc0")) return std::nullopt;             // xor %eax,%eax
  skip("\x5d");                                                       // pop %rbp
  return skip("\xc3") ? std::optional(is_true) : std::nullopt;
}

template <typename Text>
struct Annotation {
  Text name;
  int64_t step;
  Text region;
  int32_t type;
  std::function<std::string()> shape;

  Operation AsOperation() const {
    if (name == Text()) return {};
    return {std::string_view(name), shape ? shape() : "", static_cast<uint64_t>(step)};
  }
};

// tsl::ScopedAllocationTrace::Frame, which XLA has in place of the annotation.
struct TraceFrame {
  std::string name;
  std::vector<std::pair<std::string, std::string>> arguments;
};

}  // namespace

std::optional<Vtable> Vtable::Recognise(void** slots) {
  // TracksAllocationSizes is true, and AllocatesOpaqueHandle, right after it, is false.
  for (const Layout& layout : kLayouts) {
    const auto returns = [slots](size_t slot, bool value) {
      return ModuleAt(slots[slot]) && ConstantOf(slots[slot]) == value;
    };
    if (!returns(layout.anchor, true) || !returns(layout.anchor + 1, false)) continue;
    Vtable vtable;
    vtable.slots_ = slots;
    vtable.anchor_slot_ = layout.anchor;
    vtable.deallocate_slot_ = layout.deallocate;
    vtable.allocate_ = reinterpret_cast<Allocate>(slots[kAllocateSlot]);
    vtable.deallocate_ = reinterpret_cast<Deallocate>(slots[layout.deallocate]);
    return vtable;
  }
  return std::nullopt;
}

bool Vtable::Intercept(const Module& module, Allocate allocate, Deallocate deallocate) const {
  return Overwrite(module, slots_[deallocate_slot_], reinterpret_cast<void*>(deallocate)) &&
         Overwrite(module, slots_[kAllocateSlot], reinterpret_cast<void*>(allocate));
}

bool Vtable::IsOf(const void* pool) const { return LoadUnaligned<void**>(pool, 0) == slots_; }

std::string Vtable::Name(void* pool) const {
  return reinterpret_cast<std::string (*)(void*)>(slots_[kNameSlot])(pool);
}

uint64_t Vtable::ChunkSize(void* pool, void* address) const {
  return reinterpret_cast<size_t (*)(void*, void*)>(slots_[anchor_slot_ + kChunkSizeOffset])(
      pool, address);
}

std::optional<uint64_t> Vtable::Limit(void* pool) const {
  const Statistics statistics =
      reinterpret_cast<Statistics (*)(void*)>(slots_[anchor_slot_ + kStatisticsOffset])(pool);
  // The fifth field is an optional, whose flag follows its value.
  const bool is_set = (statistics.words[5] & 0xff) == 1 && statistics.words[4] > 0;
  return is_set ? std::optional(statistics.words[4]) : std::nullopt;
}

Annotations::Annotations(const Module& module) {
  constexpr const char* kGetter =
      "_ZN3tsl8profiler27ScopedMemoryDebugAnnotation27ThreadMemoryDebugAnnotationEv";
  const HiddenSymbols symbols(module);
  get_trace_ = symbols.Find("_ZN3tsl21ScopedAllocationTrace7CurrentEv").address;
  // A constructor's parameter shows how names are held.
  const std::string constructor = "_ZN3tsl8profiler27ScopedMemoryDebugAnnotationC2E";
  has_string_views_ = symbols.Find(constructor + "St17basic_string_view").address != nullptr;
  if (has_string_views_ || symbols.Find(constructor + "PKc").address != nullptr) {
    get_ = reinterpret_cast<const void* (*)()>(symbols.Find(kGetter).address);
  }
}

Operation Annotations::Current(std::string& storage) const {
  Operation operation;
  if (get_ != nullptr) {
    operation = has_string_views_
                    ? static_cast<const Annotation<std::string_view>*>(get_())->AsOperation()
                    : static_cast<const Annotation<const char*>*>(get_())->AsOperation();
  }
  if (!operation.name.empty() || get_trace_ == nullptr) return operation;
  for (const TraceFrame& frame : reinterpret_cast<std::vector<TraceFrame> (*)()>(get_trace_)()) {
    for (const auto& [key, value] : frame.arguments) {
      if (key == "executable") storage = value;
      if (key == "shape") operation.shape = value;
    }
  }
  operation.name = storage;
  return operation;
}

}  // namespace vramtrace::preload::bfc
