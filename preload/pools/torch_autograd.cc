#include "preload/pools/torch_autograd.h"

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "preload/peek.h"
#include "preload/pools/interpose.h"
#include "preload/pools/origins.h"
#include "preload/recorder.h"
#include "preload/settings.h"
#include "preload/stacks/operation.h"
#include "preload/unwinder.h"

namespace vramtrace::preload::torch {
namespace {

// The stacks of the latest nodes. Each thread counts from zero, so a number that two threads have
// used says nothing.
class ForwardStacks {
 public:
  void Add(uint64_t number, StackId stack) {
    static constinit thread_local char this_thread = 0;
    Entry& entry = entries_[number % entries_.size()];
    const bool is_shared =
        entry.number == number && entry.thread != nullptr && entry.thread != &this_thread;
    entry = {number, &this_thread, is_shared ? 0 : stack};
  }

  StackId Of(uint64_t number) const {
    const Entry& entry = entries_[number % entries_.size()];
    return entry.number == number ? entry.stack : 0;
  }

 private:
  struct Entry {
    uint64_t number = 0;
    const void* thread = nullptr;
    StackId stack = 0;
  };
  std::array<Entry, size_t{1} << 16> entries_;
};

// "AddmmBackward0" from "N5torch8autograd9generated14AddmmBackward0E".
std::string_view NameOfNode(const void* node) {
  const auto* type = Peek<const void*>(Peek<const void*>(node, 0), -8);
  std::string_view rest = Peek<const char*>(type, 8);
  std::string_view name = rest;
  rest.remove_prefix(std::min(rest.find_first_of("123456789"), rest.size()));
  for (char* end = nullptr; !rest.empty();) {
    const size_t length =
        std::strtoul(rest.data(), &end, 10);  // NOLINT: the name ends with a null.
    const size_t digits = end - rest.data();
    if (digits == 0 || digits + length > rest.size()) break;
    name = rest.substr(digits, length);
    rest.remove_prefix(digits + length);
  }
  return name;
}

// A node's number is its first field, after its vtable and its base class. That base was
// enable_shared_from_this, with two words, and is now intrusive_ptr_target, with one.
ptrdiff_t FindOffsetOfNumber(const void* caller) {
  PrimeUnwinder();
  const void* type = NextDefinition("_ZTIN5torch8autograd4NodeE", caller);
  const void* single_base = NextDefinition("_ZTVN10__cxxabiv120__si_class_type_infoE", caller);
  const bool has_one_plain_base =
      type != nullptr && single_base != nullptr &&
      Peek<const char*>(type, 0) == static_cast<const char*>(single_base) + 16;
  return has_one_plain_base ? 16 : 24;
}

}  // namespace

bool IsGradDisabled() noexcept {
  const auto is_enabled =
      reinterpret_cast<bool (*)()>(SymbolIn("libc10.so", "_ZN3c108GradMode10is_enabledEv"));
  return is_enabled != nullptr && !is_enabled();
}

VRAMTRACE_INTERPOSE(uint64_t, NumberNode, (), "_ZN2at15sequence_number17get_and_incrementEv")
VRAMTRACE_INTERPOSE(void, PrepareBackward, (void*),
                    "_ZN5torch8autograd6Engine30initialize_device_threads_poolEv")
VRAMTRACE_INTERPOSE(void, RunAutogradThread, (void*, int, const void*, bool),
                    "_ZN5torch8autograd6Engine11thread_initEiRKSt10shared_ptrINS0_10ReadyQueueEEb")
VRAMTRACE_INTERPOSE(void, RunNode, (void*, void*, void*, void*, void*),
                    "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_"
                    "9GraphTaskEEPNS0_4NodeERNS0_11InputBufferERKS2_INS0_10ReadyQueueEE")

uint64_t NumberNode() {
  const uint64_t number = OriginalNumberNode(__builtin_return_address(0))();
  AnnotateIfStarted([number](Recording& recording) {
    recording.state<ForwardStacks>().Add(number, recording.stacks().Python());
  });
  return number;
}

// Every backward pass calls this on the thread that asked for it, then runs on autograd's threads,
// which have no Python frames of their own.
void PrepareBackward(void* engine) {
  // Checkpointing and custom functions start passes within a pass.
  if (OperationScope::Current() == nullptr) {
    RecordIfStarted([](Recording& recording) {
      recording.stacks().HandToHelpers();
      recording.Add(PoolOrigin(proto::PYTORCH, 0), {proto::BACKWARD}, recording.stacks().Python());
    });
  }
  OriginalPrepareBackward(__builtin_return_address(0))(engine);
}

void RunAutogradThread(void* engine, int device, const void* queue, bool should_increment) {
  StackTable::BecomeHelperThread();
  OriginalRunAutogradThread(__builtin_return_address(0))(engine, device, queue, should_increment);
}

void RunNode(void* engine, void* task, void* node, void* inputs, void* queue) {
  const void* caller = __builtin_return_address(0);
  if (GetSettings().disabled) return OriginalRunNode(caller)(engine, task, node, inputs, queue);
  static constinit std::atomic<ptrdiff_t> offset_of_number = 0;
  if (offset_of_number == 0) offset_of_number = FindOffsetOfNumber(caller);
  Operation operation{.name = NameOfNode(node), .is_autograds = true};
  AnnotateIfStarted([&](Recording& recording) {
    operation.forward = recording.state<ForwardStacks>().Of(Peek<uint64_t>(node, offset_of_number));
  });
  const OperationScope running(operation);
  OriginalRunNode(caller)(engine, task, node, inputs, queue);
}

}  // namespace vramtrace::preload::torch
