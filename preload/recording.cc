#include "preload/recording.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "preload/stacks/python_runtime.h"

namespace vramtrace::preload {
namespace {

constinit thread_local uint32_t thread_id = 0;
constinit thread_local bool is_helper_thread = false;

// A job that starts threads without end must not grow us. A forgotten origin is defined again.
constexpr size_t kMaxOrigins = 4096;

uint32_t ThreadId() {
  if (thread_id == 0) thread_id = static_cast<uint32_t>(syscall(SYS_gettid));
  return thread_id;
}

bool AsksForMemory(proto::Kind kind) {
  return kind == proto::ALLOC || kind == proto::FAILURE || kind == proto::SEGMENT_ADD ||
         kind == proto::MAP || kind == proto::HANDLE_CREATE;
}

}  // namespace

void BecomeHelperThread() { is_helper_thread = true; }
void ForgetThreadId() { thread_id = 0; }

Recording::Recording(TraceWriter& writer) : writer_(writer), stacks_(writer) {
  writer_.State(define::Component{"vramtrace", VRAMTRACE_VERSION});
}

void Recording::Add(define::Origin origin, const Observation& observation) {
  if (origin.device < 0 || origin.device >= kMaxDevices) return;
  origin.thread = ThreadId();
  StackId stack = 0;
  if (AsksForMemory(observation.kind)) {
    stack = CurrentStack(origin.layer);
    const PythonRuntime* python = has_failed_ ? PythonRuntime::Get() : nullptr;
    origin.handling_exception = python != nullptr && python->IsHandlingException();
  }
  const auto elapsed = std::chrono::steady_clock::now() - start_;
  writer_.Append({
      .time_us = std::chrono::duration_cast<std::chrono::microseconds>(elapsed).count(),
      .address = observation.address,
      .size = observation.size,
      .extra = observation.extra,
      .origin = Intern(origin),
      .stack = stack,
      .kind = observation.kind,
      .layer = static_cast<uint8_t>(origin.layer),
      .device = static_cast<uint8_t>(origin.device),
  });
}

void Recording::AddFailure(const define::Origin& origin, uint64_t size,
                           std::optional<uint64_t> free_bytes) {
  if (free_bytes) {
    Add({.layer = proto::DEVICE, .device = origin.device},
        {.kind = proto::DEVICE_FREE, .size = *free_bytes});
  }
  Add(origin, {.kind = proto::FAILURE, .size = size});
  has_failed_ = true;
  writer_.SealIfSpooled();
}

void Recording::AddGap(proto::Gap::What what, std::string_view reason) {
  if (gaps_.test(what)) return;
  gaps_.set(what);
  writer_.State(define::Gap{what, reason});
}

void Recording::HandStackToHelpers() {
  if (!is_helper_thread) helpers_stack_ = stacks_.Python(0);
}

StackId Recording::CurrentStack(proto::Layer layer) {
  const StackId stack = stacks_.Python(is_helper_thread ? helpers_stack_ : 0);
  // Unwinding takes microseconds, which is little only next to a driver call.
  return stack == 0 && layer == proto::DRIVER ? stacks_.Native() : stack;
}

size_t Recording::OriginHash::operator()(const define::Origin& origin) const {
  return WordHash()({origin.stream ^ origin.private_pool,
                     uint64_t{origin.thread} << 8 | static_cast<uint64_t>(origin.device)});
}

OriginId Recording::Intern(const define::Origin& origin) {
  if (origin == last_origin_) return last_origin_id_;
  if (origins_.size() >= kMaxOrigins) origins_.clear();
  OriginId& id = origins_[origin];
  if (id == 0) id = writer_.Define(origin);
  last_origin_ = origin;
  last_origin_id_ = id;
  return id;
}

}  // namespace vramtrace::preload
