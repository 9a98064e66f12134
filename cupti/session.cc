#include "cupti/session.h"

#include <cupti_activity.h>
#include <cupti_version.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>

#include "cupti/matching.h"
#include "preload/core/call.h"
#include "preload/core/driver_queries.h"
#include "preload/core/keep_errno.h"
#include "preload/core/modules.h"
#include "preload/core/no_fork.h"
#include "preload/core/package_version.h"
#include "preload/core/recorder.h"
#include "preload/core/services.h"
#include "preload/core/settings.h"

namespace vramtrace::preload::cupti {
namespace {

constexpr size_t kBufferBytes = size_t{64} << 10;
constexpr std::array kKinds = {CUPTI_ACTIVITY_KIND_MEMORY2, CUPTI_ACTIVITY_KIND_MEMORY_POOL};

// How Nsight and PyTorch's on-demand profiler announce themselves.
constexpr std::array kProfilerVariables = {
    "CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH", "NSYS_PROFILING_SESSION_ID",
    "NV_COMPUTE_PROFILER_PERFWORKS_DIR", "KINETO_USE_DAEMON"};

struct Session {
  std::mutex mutex;
  std::atomic<bool> is_decided = false;
  std::atomic<pid_t> attached_in = 0;  // CUPTI does not work in a forked child.
  decltype(&cuptiActivityDisable) disable = nullptr;
  decltype(&cuptiActivityFlushAll) flush = nullptr;
  decltype(&cuptiActivityGetNextRecord) next_record = nullptr;

  bool is_attached() const { return attached_in != 0 && attached_in == getpid(); }
};
constinit Session session;

// Surrounds our own calls to CUPTI, which calls the driver in turn.
class OwnCalls {
  LockScope scope_;
  CallScope call_;
  driver::RelaxedCapture capture_;
  NoFork no_fork_;
  std::lock_guard<std::mutex> lock_{session.mutex};
};

void GiveBuffer(uint8_t** buffer, size_t* size, size_t* max_records) {
  *buffer = static_cast<uint8_t*>(std::malloc(kBufferBytes));
  *size = *buffer != nullptr ? kBufferBytes : 0;
  *max_records = 0;
}

void TakeBuffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
                size_t filled) {
  for (CUpti_Activity* record = nullptr;
       filled != 0 && session.next_record(buffer, filled, &record) == CUPTI_SUCCESS;) {
    const StackId caller = services::CaptureCall(CallerOf(*record));
    RecordIfStarted([&](Recording& recording) { AddRecord(recording, *record, caller); });
  }
  std::free(buffer);
}

// Two copies of CUPTI in a process shut each other out. A Python job may load its own at any time,
// so it gets none from us; any other program would find the one that we do.
std::string FindLibrary() {
  if (const std::optional<Module> mapped = ModuleNamed("libcupti")) return mapped->path;
  if (GlobalSymbol("Py_GetVersion") != nullptr) return {};
  const std::string name = "libcupti.so." + std::to_string(driver::Version() / 1000);
  return Load(name.c_str()) ? name : "";
}

// Where CUPTI 13.2 cannot start, it overflows the stack instead of returning an error. Even asking
// for its version does, so that has to come from its package or its file's name.
bool CrashesOnError(const std::string& library) {
  const std::optional<Module> module = ModuleAt(SymbolIn(library.c_str(), "cuptiGetVersion"));
  std::array<char, PATH_MAX> file{};
  return module && (PackageVersion(module->path, "nvidia_cuda_cupti").starts_with("13.2.") ||
                    (realpath(module->path.c_str(), file.data()) != nullptr &&
                     std::strstr(file.data(), "/libcupti.so.2026.1.") != nullptr));
}

// True if we were attached.
bool Detach() {
  if (!session.is_attached()) return false;
  const OwnCalls own_calls;
  if (session.attached_in.exchange(0) == 0) return false;
  for (const CUpti_ActivityKind kind : kKinds) session.disable(kind);
  session.flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  StopMatching();
  return true;
}

#define VRAMTRACE_CUPTI(function) \
  reinterpret_cast<decltype(&(function))>(SymbolIn(library.c_str(), #function))

// Returns why not, or null.
const char* TryToAttach() {
  if (std::ranges::any_of(kProfilerVariables, [](const char* name) { return std::getenv(name); })) {
    return "a profiler is injected into the job";
  }
  const std::string library = FindLibrary();
  if (library.empty() || !Load(library.c_str())) return "the job has no libcupti";
  if (CrashesOnError(library)) return "release 13.2 crashes the job if it cannot start";
  const auto get_version = VRAMTRACE_CUPTI(cuptiGetVersion);
  const auto set_callbacks = VRAMTRACE_CUPTI(cuptiActivityRegisterCallbacks);
  const auto enable = VRAMTRACE_CUPTI(cuptiActivityEnable);
  session.disable = VRAMTRACE_CUPTI(cuptiActivityDisable);
  session.flush = VRAMTRACE_CUPTI(cuptiActivityFlushAll);
  session.next_record = VRAMTRACE_CUPTI(cuptiActivityGetNextRecord);
  if (get_version == nullptr || set_callbacks == nullptr || enable == nullptr ||
      session.disable == nullptr || session.flush == nullptr || session.next_record == nullptr) {
    return "libcupti lacks the activity functions";
  }

  const OwnCalls own_calls;
  if (session.is_decided.exchange(true)) return nullptr;  // The job got there first.
  StartMatching();
  if (set_callbacks(GiveBuffer, TakeBuffer) != CUPTI_SUCCESS ||
      enable(kKinds[0]) != CUPTI_SUCCESS) {
    StopMatching();
    return "it does not work with this driver, or another tool holds it";
  }
  enable(kKinds[1]);
  session.attached_in = getpid();
  uint32_t version = 0;
  get_version(&version);
  NoteComponent("CUPTI", std::to_string(version));
  // This runs before CUPTI's own exit handlers, which were registered earlier.
  (void)std::atexit([] { Detach(); });
  return nullptr;
}

void Attach() noexcept try {
  static constinit std::atomic<bool> has_tried = false;
  if (session.is_decided || has_tried.exchange(true)) return;
  const KeepErrno keep_errno;
  if (const char* problem = TryToAttach()) NoteGap(proto::Gap::CUPTI, problem);
} catch (const std::bad_alloc&) {
  NoteGap(proto::Gap::CUPTI, "the host ran out of memory");
}

}  // namespace

void StartIfAskedFor() noexcept {
  static constinit std::atomic<bool> has_looked = false;
  if (has_looked || driver::TotalBytes(0) == 0 || has_looked.exchange(true)) return;
  const CuptiSetting setting = GetSettings().cupti;
  if (setting == CuptiSetting::kAlways) return Attach();
  NoteGap(proto::Gap::CUPTI,
          setting == CuptiSetting::kNever ? "it was switched off" : kCuptiNotAskedFor);
}

void NoteEscape() noexcept {
  static constinit std::atomic<bool> has_escaped = false;
  if (GetSettings().cupti == CuptiSetting::kAfterEscape && !has_escaped.exchange(true)) {
    LockScope::WhenUnlocked(Attach);
  }
}

void Flush() noexcept {
  if (!session.is_attached()) return;
  const OwnCalls own_calls;
  if (session.is_attached()) session.flush(0);
}

void YieldToJob() noexcept {
  const KeepErrno keep_errno;
  const bool is_first = !session.is_decided.exchange(true);
  if (!is_first) {
    const OwnCalls wait_for_attach;
  }
  if (is_first || Detach()) NoteGap(proto::Gap::CUPTI, "the job wanted it for itself");
}

}  // namespace vramtrace::preload::cupti
