// CUDA's own errors and its libraries', which give no size.

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::cuda {
namespace {

constexpr LogSource kCuda = {"CUDA"};
constexpr LogSource kCublas = {"cuBLAS"};
constexpr LogSource kCudnn = {"cuDNN"};

constexpr LogSource kPinning = {
    .name = "CUDA",
    .to_need_less =
        {"pin_less",
         "pin less: pass pin_memory=False to the DataLoader, or set pin_memory to false "
         "in the offloading options"},
    .meaning =
        "The call that failed pins the host's RAM, so this is not the GPU's memory. WSL and "
        "containers allow little to be pinned."};

struct CallState {
  bool pins = false;  // The innermost frame so far.
};

void ReadPinning(const Match& match, ProcessParser& parser) {
  parser.state<CallState>().pins |= parser.IsInTraceback(match);
}

// CUDA has one error for the device's memory and for pinned memory.
void ReadRuntimeError(const Match& match, ProcessParser& parser) {
  const bool pins = parser.state<CallState>().pins && parser.IsInException(match);
  parser.Restate(pins ? kPinning : kCuda, match, pins);
}

// Code that catches this error names it too.
void ReadUnlessCode(const Match& match, ProcessParser& parser) {
  if (parser.IsInTraceback(match)) return;
  if (!match.normalized_before.ends_with("onhost:")) return ReadRuntimeError(match, parser);
  parser.Restate(kCuda, match, true);
}

constexpr auto kRules = std::to_array<Rule>({
    {"CUDA error: out of memory", "", ReadRuntimeError},
    {"HIP error: out of memory", "", ReadRuntimeError},
    {"CUDA driver error: out of memory", "", ReadRuntimeError},
    {"cuda runtime error (2) : out of memory", "", ReadRuntimeError},
    {"[CUDA]: out of memory", "", ReadSizeless<kCuda>},
    {"cudaMalloc failed", ":? out of memory", ReadSizeless<kCuda>},
    {"CUDA failed with error out of memory", "", ReadSizeless<kCuda>},
    {"cudaErrorMemoryAllocation", "", ReadUnlessCode},
    {"CUDA_ERROR_OUT_OF_MEMORY", "", ReadUnlessCode},
    {"CUBLAS_STATUS_ALLOC_FAILED", "", ReadSizeless<kCublas>},
    {"CUDNN_STATUS_ALLOC_FAILED", "", ReadSizeless<kCudnn>},
    {"ERROR_DEVICE_ALLOCATION_FAILED", "", ReadSizeless<kCudnn>},
    {"ERROR_HOST_ALLOCATION_FAILED", "", ReadSizeless<kCudnn, true>},
    {"CUFFT_ALLOC_FAILED", "", ReadSizeless<kCuda>},
    {"CUSOLVER_STATUS_ALLOC_FAILED", "", ReadSizeless<kCuda>},
    {"CUSPARSE_STATUS_ALLOC_FAILED", "", ReadSizeless<kCuda>},

    // A full device is one of several things that give these.
    {"_STATUS_NOT_INITIALIZED", "", ReadSuspect},
    {"_STATUS_INTERNAL_ERROR", "", ReadSuspect},
    {"Unable to find a valid cuDNN algorithm", "", ReadSuspect},
    {"unable to find an engine to execute", "", ReadSuspect},
    {"Failed to get convolution algorithm", "", ReadSuspect},
    {"DNN library initialization failed", "", ReadSuspect},
    {"Blas GEMM launch failed", "", ReadSuspect},
    {"unhandled cuda error", "", ReadSuspect},
    {"NCCL error in", "", ReadSuspect},

    {", line", R"(\d+)",
     [](const Match&, ProcessParser& parser) { parser.state<CallState>() = {}; }},
    {", in pin_memory", "", ReadPinning},
    {".pin_memory(", "", ReadPinning},
    {"pin_memory=True", "", ReadPinning},

    {"HIP out of memory", "", ReadVendor<Vendor::kAmd>},
    {"HIP error", "", ReadVendor<Vendor::kAmd>},
    {"hipError", "", ReadVendor<Vendor::kAmd>},
    {"hipMalloc", "", ReadVendor<Vendor::kAmd>},
    {"ROCm error", "", ReadVendor<Vendor::kAmd>},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::cuda
