#include <atomic>
#include <bitset>
#include <new>
#include <utility>

#include "cupti/session.h"
#include "preload/core/driver_queries.h"
#include "preload/core/keep_errno.h"
#include "preload/core/modules.h"
#include "preload/core/recorder.h"
#include "preload/device/nvml.h"
#include "preload/stacks/python_runtime.h"

namespace vramtrace::preload {
namespace {

// A list that only grows, newest first. It needs no lock, so a forked child can use it.
struct Note {
  proto::Gap::What gap;  // WHAT_UNKNOWN for a component.
  const char* text;
  std::string version;
  const Note* earlier = nullptr;
};
constinit std::atomic<const Note*> notes = nullptr;

struct Described {
  std::bitset<kMaxDevices> devices;
  const Note* notes = nullptr;
};

void WriteNotes(Recording& recording) {
  const Note* newest = notes;
  const Note* stated = std::exchange(recording.state<Described>().notes, newest);
  for (const Note* note = newest; note != stated; note = note->earlier) {
    if (note->gap == proto::Gap::WHAT_UNKNOWN) {
      recording.writer().WriteMetadata(records::Component{note->text, note->version});
    } else {
      recording.AddGap(note->gap, note->text);
    }
  }
}

void Keep(Note content) noexcept {
  auto* note = new (std::nothrow) Note(std::move(content));
  if (note == nullptr) return;
  while (!notes.compare_exchange_weak(note->earlier, note)) {
  }
  WithRecorderIfStarted(WriteNotes);
}

void DescribeProcessOnce(Recording& recording, int driver_version, const std::string& nvml_version,
                         std::string_view nvml_problem, const PythonRuntime::Discovery& python) {
  recording.writer().WriteMetadata(records::Component{
      "CUDA driver",
      std::to_string(driver_version / 1000) + "." + std::to_string(driver_version % 1000 / 10)});
  if (nvml_problem.empty()) {
    recording.writer().WriteMetadata(records::Component{"NVML", nvml_version});
  } else {
    recording.AddGap(proto::Gap::OTHER_PROCESSES, nvml_problem);
  }
  if (!python.version.empty())
    recording.writer().WriteMetadata(records::Component{"Python", python.version});
  if (!python.problem.empty()) recording.AddGap(proto::Gap::PYTHON_STACKS, python.problem);
  WriteNotes(recording);
}

}  // namespace

void LoadDependencies() noexcept try {
  const KeepErrno keep_errno;
  PrepareModuleLookups();
  driver::FindFunctions();
  nvml::Problem();
  PythonRuntime::Discover();
  cupti::StartIfAskedFor();
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next call tries again.
}

void WriteDeviceMetadata(int device) noexcept try {
  if (device < 0 || device >= kMaxDevices) return;
  bool is_new = false;
  WithRecorder(
      [&](Recording& recording) { is_new = !recording.state<Described>().devices.test(device); });
  if (!is_new) return;

  const KeepErrno keep_errno;
  if (!LockScope::IsActive()) LoadDependencies();
  const PythonRuntime::Discovery python = PythonRuntime::Discovered();
  const std::string name = driver::Name(device);
  const std::string uuid = driver::Uuid(device);
  const records::Device description{device, name, driver::TotalBytes(device),
                                    driver::ComputeMajor(device), uuid};
  const int driver_version = driver::Version();
  const std::string nvml_version = nvml::Version();
  const std::string_view nvml_problem = nvml::Problem();
  WithRecorder([&](Recording& recording) {
    auto& described = recording.state<Described>().devices;
    if (described.none()) {
      DescribeProcessOnce(recording, driver_version, nvml_version, nvml_problem, python);
    }
    if (!described.test(device)) recording.writer().WriteMetadata(description);
    described.set(device);
  });
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next call tries again.
}

void NoteComponent(const char* name, std::string version) noexcept {
  Keep({proto::Gap::WHAT_UNKNOWN, name, std::move(version)});
}

void NoteGap(proto::Gap::What what, const char* reason) noexcept { Keep({what, reason, {}}); }

}  // namespace vramtrace::preload
