// As much of NVML as PyTorch asks for, to count devices and to word its out-of-memory error.
#include "tests/fake_gpu/settings.h"
#include "tests/fake_gpu/stubs.h"

FAKE_EXPORT(nvmlDeviceGetCount_v2, unsigned* count) {
  *count = fake_gpu::DeviceCount();
  return 0;
}

FAKE_EXPORT(nvmlDeviceGetHandleByPciBusId_v2, const char* /*id*/, void** device) {
  *device = fake_gpu::NewHandle();
  return 0;
}

// As in a container, no process is listed.
FAKE_EXPORT(nvmlDeviceGetComputeRunningProcesses, void* /*device*/, unsigned* count) {
  *count = 0;
  return 0;
}

FAKE_SUCCEEDS(nvmlInit)
FAKE_SUCCEEDS(nvmlInit_v2)
FAKE_SUCCEEDS(nvmlDeviceGetGpuFabricInfoV)
FAKE_SUCCEEDS(nvmlDeviceGetNvLinkRemoteDeviceType)
FAKE_SUCCEEDS(nvmlDeviceGetNvLinkRemotePciInfo_v2)
FAKE_SUCCEEDS(nvmlSystemGetCudaDriverVersion_v2)
