#include "preload/surroundings.h"

#include <new>
#include <string>

#include "preload/driver_queries.h"
#include "preload/recorder.h"
#include "preload/stacks/python_runtime.h"

namespace vramtrace::preload {

void DescribeSurroundings(int device) noexcept try {
  if (device < 0 || device >= kMaxDevices) return;
  const PythonRuntime::Discovery python = PythonRuntime::Discover();
  bool is_new = false;
  Annotate([&](Recording& recording) { is_new = !recording.described_devices().test(device); });
  if (!is_new) return;

  const std::string name = driver::Name(device);
  const std::string driver_version = driver::Version();
  const uint64_t total_bytes = driver::TotalBytes(device);
  Annotate([&](Recording& recording) {
    auto& described = recording.described_devices();
    if (described.none()) {
      recording.writer().State(define::Component{"CUDA driver", driver_version});
      if (!python.version.empty()) {
        recording.writer().State(define::Component{"Python", python.version});
      }
      if (!python.problem.empty()) recording.AddGap(proto::Gap::PYTHON_STACKS, python.problem);
    }
    if (!described.test(device))
      recording.writer().State(define::Device{device, name, total_bytes});
    described.set(device);
  });
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next call tries again.
}

}  // namespace vramtrace::preload
