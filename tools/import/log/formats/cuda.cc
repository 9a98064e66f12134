// CUDA's own errors and its libraries', which give no size.

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs {
namespace {

constexpr LogSource kCuda = {"CUDA"};
constexpr LogSource kCublas = {"cuBLAS"};
constexpr LogSource kCudnn = {"cuDNN"};

template <const LogSource& source, bool on_host = false>
void ReadRefusal(const Match& match, ProcessParser& parser) {
  parser.Restate(source, match, on_host);
}

// Code that catches this error names it too.
void ReadUnlessCode(const Match& match, ProcessParser& parser) {
  if (!parser.IsInTraceback(match))
    parser.Restate(kCuda, match, match.normalized_before.ends_with("onhost:"));
}

void ReadSuspect(const Match& match, ProcessParser& parser) {
  parser.aggregator().Add({OtherError::Kind::kMayHideOom, match.Quote(), parser.user_line});
}

void ReadUnknownWording(const Match& match, ProcessParser& parser) {
  if (match.normalized_before.ends_with("ran") && !parser.IsInException(match)) return;
  parser.aggregator().Add(
      {parser.IsInException(match) ? OtherError::Kind::kUnknownOom : OtherError::Kind::kMention,
       match.Quote()});
}

constexpr auto kRules = std::to_array<Rule>({
    {"CUDA error: out of memory", "", ReadRefusal<kCuda>},
    {"HIP error: out of memory", "", ReadRefusal<kCuda>},
    {"CUDA driver error: out of memory", "", ReadRefusal<kCuda>},
    {"cuda runtime error (2) : out of memory", "", ReadRefusal<kCuda>},
    {"[CUDA]: out of memory", "", ReadRefusal<kCuda>},
    {"cudaMalloc failed", ":? out of memory", ReadRefusal<kCuda>},
    {"Cuda Runtime (out of memory)", "", ReadRefusal<kCuda>},
    {"CUDA failed with error out of memory", "", ReadRefusal<kCuda>},
    {"cudaErrorMemoryAllocation", "", ReadUnlessCode},
    {"CUDA_ERROR_OUT_OF_MEMORY", "", ReadUnlessCode},
    {"CUBLAS_STATUS_ALLOC_FAILED", "", ReadRefusal<kCublas>},
    {"CUDNN_STATUS_ALLOC_FAILED", "", ReadRefusal<kCudnn>},
    {"ERROR_DEVICE_ALLOCATION_FAILED", "", ReadRefusal<kCudnn>},
    {"ERROR_HOST_ALLOCATION_FAILED", "", ReadRefusal<kCudnn, true>},
    {"CUFFT_ALLOC_FAILED", "", ReadRefusal<kCuda>},
    {"CUSOLVER_STATUS_ALLOC_FAILED", "", ReadRefusal<kCuda>},
    {"CUSPARSE_STATUS_ALLOC_FAILED", "", ReadRefusal<kCuda>},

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

    {"out of memory", "", ReadUnknownWording},

    {"RESOURCE_EXHAUSTED", "", ReadUnknownWording},
    {"failed to allocate", "", ReadUnknownWording},
    {"not enough memory", "", ReadUnknownWording},
    {"insufficient memory", "", ReadUnknownWording},
});

}  // namespace

Rules CudaRules() { return kRules; }

}  // namespace vramtrace::logs
