// every_kind CASE: takes one kind of memory from the driver, and leaves a known amount of it live.
#include <cudaTypedefs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <map>
#include <string>

#include "tests/programs/context.h"

namespace {

constexpr size_t kMiB = 1 << 20;

CUdeviceptr Allocate(size_t size) {
  CUdeviceptr address = 0;
  Expect(cuMemAlloc(&address, size));
  return address;
}

CUstream NewStream() {
  CUstream stream = nullptr;
  Expect(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

CUmemGenericAllocationHandle NewHandle(size_t size) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemGenericAllocationHandle handle = 0;
  Expect(cuMemCreate(&handle, size, &properties, 0));
  return handle;
}

void Map(CUmemGenericAllocationHandle handle, size_t size) {
  CUdeviceptr range = 0;
  Expect(cuMemAddressReserve(&range, size, 0, 0, 0));
  Expect(cuMemMap(range, size, 0, handle, 0));
}

void Pitched() {
  CUdeviceptr address = 0;
  size_t pitch = 0;
  Expect(cuMemAllocPitch(&address, &pitch, 1000, 4096, 4));
  printf("%zu\n", pitch * 4096);
}

void Managed() {
  CUdeviceptr kept = 0;
  CUdeviceptr freed = 0;
  Expect(cuMemAllocManaged(&kept, 32 * kMiB, CU_MEM_ATTACH_GLOBAL));
  Expect(cuMemAllocManaged(&freed, 8 * kMiB, CU_MEM_ATTACH_GLOBAL));
  Expect(cuMemFree(freed));
}

void Pinned() {
  void* kept = nullptr;
  void* freed = nullptr;
  Expect(cuMemHostAlloc(&kept, 16 * kMiB, 0));
  Expect(cuMemAllocHost(&freed, 8 * kMiB));
  void* own = std::aligned_alloc(kMiB, 4 * kMiB);
  Expect(cuMemHostRegister(own, 4 * kMiB, 0));
  Expect(cuMemFreeHost(freed));
  Expect(cuMemHostUnregister(own));
  std::free(own);
}

void Arrays() {
  CUarray flat = nullptr;
  CUarray solid = nullptr;
  CUmipmappedArray levels = nullptr;
  const CUDA_ARRAY_DESCRIPTOR picture{1024, 1024, CU_AD_FORMAT_FLOAT, 4};
  const CUDA_ARRAY3D_DESCRIPTOR volume{128, 128, 128, CU_AD_FORMAT_HALF, 1, 0};
  const CUDA_ARRAY3D_DESCRIPTOR texture{2048, 2048, 0, CU_AD_FORMAT_UNSIGNED_INT8, 4, 0};
  Expect(cuArrayCreate(&flat, &picture));                // 16 MiB
  Expect(cuArray3DCreate(&solid, &volume));              // 4 MiB
  Expect(cuMipmappedArrayCreate(&levels, &texture, 3));  // 16 + 4 + 1 MiB
  Expect(cuArrayDestroy(flat));
  Expect(cuMipmappedArrayDestroy(levels));
}

// Prints what the pool had reserved at most, and what it has after a trim.
void StreamOrdered() {
  CUstream stream = NewStream();
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  CUmemoryPool pool = nullptr;
  CUmemoryPool destroyed = nullptr;
  Expect(cuMemPoolCreate(&pool, &properties));
  Expect(cuMemPoolCreate(&destroyed, &properties));
  CUdeviceptr kept = 0;
  CUdeviceptr scratch = 0;
  Expect(cuMemAllocFromPoolAsync(&scratch, kMiB, destroyed, stream));
  Expect(cuMemPoolDestroy(destroyed));
  Expect(cuMemFree(scratch));
  Expect(cuMemAllocFromPoolAsync(&kept, 10 * kMiB, pool, stream));
  Expect(cuMemAllocFromPoolAsync(&scratch, 200 * kMiB, pool, stream));
  Expect(cuMemFreeAsync(scratch, stream));
  Expect(cuStreamSynchronize(stream));
  for (const auto what :
       {CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT}) {
    size_t bytes = 0;
    Expect(cuMemPoolGetAttribute(pool, what, &bytes));
    printf("%zu\n", bytes);
  }
}

// Prints what the graph took when it was launched.
void Graph() {
  CUstream stream = NewStream();
  CUdeviceptr scratch = 0;
  CUgraph graph = nullptr;
  CUgraphExec runnable = nullptr;
  Expect(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  Expect(cuMemAllocAsync(&scratch, 100 * kMiB, stream));
  Expect(cuMemFreeAsync(scratch, stream));
  Expect(cuStreamEndCapture(stream, &graph));
  Expect(cuGraphInstantiate(&runnable, graph, 0));
  for (int launch = 0; launch < 3; ++launch) Expect(cuGraphLaunch(runnable, stream));
  Expect(cuStreamSynchronize(stream));
  size_t bytes = 0;
  Expect(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes));
  printf("%zu\n", bytes);
  Expect(cuGraphExecDestroy(runnable));
  Expect(cuGraphDestroy(graph));
  Expect(cuDeviceGraphMemTrim(0));
}

// The recorder asks how much is free at a failure. That must leave a capture valid.
void FailureInCapture() {
  CUstream stream = NewStream();
  CUgraph graph = nullptr;
  CUdeviceptr address = 0;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  Expect(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  Expect(cuThreadExchangeStreamCaptureMode(&mode));
  Expect(cuMemAlloc(&address, size_t{1} << 42), CUDA_ERROR_OUT_OF_MEMORY);
  Expect(cuThreadExchangeStreamCaptureMode(&mode));
  Expect(cuStreamEndCapture(stream, &graph));
}

// Of 2, 4, 8 and 16 MiB, the virtual memory and the block from after the reset are left.
void Contexts() {
  CUcontext own = nullptr;
  NewHandle(2 * kMiB);
  Allocate(4 * kMiB);
  Expect(cuCtxCreate(&own, nullptr, 0, 0));
  Allocate(8 * kMiB);
  Expect(cuCtxDestroy(own));
  Expect(cuDevicePrimaryCtxReset(0));
  UseFirstDevice();
  Allocate(16 * kMiB);
}

// A child maps 32 MiB of its parent's twice, and another 8 MiB by a handle.
void Shared() {
  CUipcMemHandle exported{};
  int descriptor = -1;
  Expect(cuIpcGetMemHandle(&exported, Allocate(32 * kMiB)));
  Expect(cuMemExportToShareableHandle(&descriptor, NewHandle(8 * kMiB),
                                      CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
  std::array<int, 2> pipe_ends{};
  if (pipe(pipe_ends.data()) != 0 || write(pipe_ends[1], &exported, sizeof exported) < 0)
    std::abort();
  if (fork() == 0) {
    dup2(pipe_ends[0], STDIN_FILENO);
    dup2(dup(descriptor), 99);
    execl("/proc/self/exe", "every_kind", "importer", nullptr);
  }
  int status = 0;
  if (wait(&status) < 0 || status != 0) std::abort();
}

void Importer() {
  CUipcMemHandle exported{};
  if (read(STDIN_FILENO, &exported, sizeof exported) != sizeof exported) std::abort();
  CUdeviceptr address = 0;
  Expect(cuIpcOpenMemHandle(&address, exported, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  Expect(cuIpcOpenMemHandle(&address, exported, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
  Expect(cuIpcCloseMemHandle(address));
  CUmemGenericAllocationHandle handle = 0;
  Expect(cuMemImportFromShareableHandle(&handle, reinterpret_cast<void*>(99),
                                        CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
  Map(handle, 8 * kMiB);
  Expect(cuMemRelease(handle));
}

// Many small blocks, each of which the driver rounds up or packs.
void Small() {
  for (int block = 0; block < 256; ++block) Allocate(4096);
}

// Everything that CUPTI might report beside the hooks.
void Mixed() {
  Map(NewHandle(2 * kMiB), 2 * kMiB);
  Expect(cuMemFree(Allocate(64 * kMiB)));
  Allocate(4 * kMiB);
  for (const auto part : {Managed, Pinned, Arrays, StreamOrdered, Graph}) part();
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> cases = {
      {"pitched", Pitched},   {"managed", Managed},
      {"pinned", Pinned},     {"arrays", Arrays},
      {"graph", Graph},       {"stream_ordered", StreamOrdered},
      {"contexts", Contexts}, {"failure_in_capture", FailureInCapture},
      {"shared", Shared},     {"importer", Importer},
      {"small", Small},       {"mixed", Mixed}};
  const auto found = cases.find(argc == 2 ? argv[1] : "");
  if (found == cases.end()) return 2;
  UseFirstDevice();
  found->second();
  // A failure makes the recorder look at the device.
  if (found->second == Small) {
    CUdeviceptr address = 0;
    Expect(cuMemAlloc(&address, size_t{1} << 42), CUDA_ERROR_OUT_OF_MEMORY);
  }
  return 0;
}
