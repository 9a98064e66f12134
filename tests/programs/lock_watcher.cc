// A preload that sees the recorder's file, socket and loader calls, and prints those that it makes
// while PyTorch's allocator lock or its own is held.
#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <future>
#include <iostream>
#include <thread>

namespace {

struct Range {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  bool Has(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - begin < end - begin;
  }
};

Range recorder;
Range allocator;
std::atomic<void (*)(const char*)> mark = nullptr;
std::atomic<int> calls = 0;
[[gnu::tls_model("initial-exec")]] thread_local std::array<void*, 32> held{};
[[gnu::tls_model("initial-exec")]] thread_local bool is_probe = false;

// Naming a phase takes the recorder's lock.
bool IsRecorderLocked() {
  if (mark == nullptr) return false;
  std::packaged_task<void()> probe([] {
    is_probe = true;
    mark.load()(nullptr);
  });
  const std::future<void> done = probe.get_future();
  std::thread(std::move(probe)).detach();
  if (done.wait_for(std::chrono::seconds(20)) == std::future_status::ready) return false;
  mark = nullptr;
  return true;
}

void Check(const char* function, const void* caller) {
  if (!recorder.Has(caller) || is_probe) return;
  ++calls;
  if (std::ranges::count(held, nullptr) != std::ssize(held)) {
    std::cout << function << " under PyTorch's lock" << '\n';
  }
  if (IsRecorderLocked()) std::cout << function << " under the recorder's lock" << '\n';
}

void ReplaceHeld(void* old, void* replacement) {
  if (auto* slot = std::ranges::find(held, old); slot != held.end()) *slot = replacement;
}

using Word = uintptr_t;

// Not dlsym, which the recorder hooks.
Word (*Next(const char* name))(Word, Word, Word, Word, Word, Word) {
  static const auto find =
      reinterpret_cast<void* (*)(void*, const char*)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  return reinterpret_cast<Word (*)(Word, Word, Word, Word, Word, Word)>(find(RTLD_NEXT, name));
}

}  // namespace

#define INTERPOSE(name, action)                                         \
  Word Watch_##name(Word, Word, Word, Word, Word, Word) __asm__(#name); \
  Word Watch_##name(Word a, Word b, Word c, Word d, Word e, Word f) {   \
    static constinit std::atomic<decltype(Next(""))> next = nullptr;    \
    if (next == nullptr) next = Next(#name);                            \
    [[maybe_unused]] const void* caller = __builtin_return_address(0);  \
    action;                                                             \
    return next.load()(a, b, c, d, e, f);                               \
  }
#define WATCH(name) INTERPOSE(name, Check(#name, caller))

WATCH(connect)
WATCH(dl_iterate_phdr)
WATCH(dlopen)
WATCH(fallocate)
WATCH(fopen)
WATCH(fstat)
WATCH(fstatfs)
WATCH(ftruncate)
WATCH(open)
WATCH(opendir)
WATCH(posix_fallocate)
WATCH(pread)
WATCH(pwrite)
WATCH(realpath)
WATCH(stat)

INTERPOSE(pthread_mutex_lock,
          if (allocator.Has(caller)) ReplaceHeld(nullptr, reinterpret_cast<void*>(a)))
INTERPOSE(pthread_mutex_unlock, ReplaceHeld(reinterpret_cast<void*>(a), nullptr))

extern "C" {

void WatchLibraries(Word recorder_begin, Word recorder_end, Word allocator_begin,
                    Word allocator_end) {
  recorder = {recorder_begin, recorder_end};
  allocator = {allocator_begin, allocator_end};
}

// Only between the trace's start and its end, at which other threads do wait for the file.
void WatchRecordersLock(void (*vramtrace_mark)(const char*)) { mark = vramtrace_mark; }

int CallsSeen() { return calls; }
}
