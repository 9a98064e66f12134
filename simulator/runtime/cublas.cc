// The real cuBLAS carries its own runtime, which needs a real driver.
#include <cstring>

#include "simulator/stubs.h"

FAKE_EXPORT(cublasLtMatmulAlgoGetHeuristic, void* /*handle*/, void* /*operation*/, void* /*a*/,
            void* /*b*/, void* /*c*/, void* /*d*/, void* /*preference*/, int /*wanted*/,
            void* /*results*/, int* found) {
  *found = 1;
  return 0;
}

FAKE_EXPORT(cublasGetMathMode, void* /*handle*/, int* mode) {
  *mode = 0;
  return 0;
}
FAKE_EXPORT(cublasGetPointerMode_v2, void* handle, int* mode) {
  return Fake_cublasGetMathMode(handle, mode);
}

// Zero is a 32-bit float wherever a type is asked for.
FAKE_EXPORT(cublasLtMatmulDescGetAttribute, void* /*description*/, int /*attribute*/, void* value,
            size_t size, size_t* written) {
  std::memset(value, 0, size);
  if (written != nullptr) *written = size;
  return 0;
}
FAKE_ALIAS(cublasLtMatrixLayoutGetAttribute, cublasLtMatmulDescGetAttribute)

FAKE_EXPORT(cublasGetStream_v2, void* /*handle*/, void** stream) {
  *stream = nullptr;
  return 0;
}

FAKE_CREATES(cublasCreate_v2)
FAKE_CREATES(cublasLtCreate)
FAKE_CREATES(cublasLtMatmulDescCreate)
FAKE_CREATES(cublasLtMatmulPreferenceCreate)
FAKE_CREATES(cublasLtMatrixLayoutCreate)
FAKE_SUCCEEDS(cublasDestroy_v2)
FAKE_SUCCEEDS(cublasDgemm_v2)
FAKE_SUCCEEDS(cublasDgemmStridedBatched)
FAKE_SUCCEEDS(cublasDotEx)
FAKE_SUCCEEDS(cublasGemmBatchedEx)
FAKE_SUCCEEDS(cublasGemmEx)
FAKE_SUCCEEDS(cublasGemmStridedBatchedEx)
FAKE_SUCCEEDS(cublasLtDestroy)
FAKE_SUCCEEDS(cublasLtMatmul)
FAKE_SUCCEEDS(cublasLtMatmulDescDestroy)
FAKE_SUCCEEDS(cublasLtMatmulDescSetAttribute)
FAKE_SUCCEEDS(cublasLtMatmulPreferenceDestroy)
FAKE_SUCCEEDS(cublasLtMatmulPreferenceSetAttribute)
FAKE_SUCCEEDS(cublasLtMatrixLayoutDestroy)
FAKE_SUCCEEDS(cublasLtMatrixLayoutSetAttribute)
FAKE_SUCCEEDS(cublasSdot_v2)
FAKE_SUCCEEDS(cublasSetMathMode)
FAKE_SUCCEEDS(cublasSetPointerMode_v2)
FAKE_SUCCEEDS(cublasSetSmCountTarget)
FAKE_SUCCEEDS(cublasSetStream_v2)
FAKE_SUCCEEDS(cublasSetWorkspace_v2)
FAKE_SUCCEEDS(cublasSgemm_v2)
FAKE_SUCCEEDS(cublasSgemmBatched)
FAKE_SUCCEEDS(cublasSgemmEx)
FAKE_SUCCEEDS(cublasSgemmStridedBatched)
FAKE_SUCCEEDS(cublasSgemv_v2)
