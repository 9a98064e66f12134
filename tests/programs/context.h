#ifndef VRAMTRACE_TESTS_PROGRAMS_CONTEXT_H_
#define VRAMTRACE_TESTS_PROGRAMS_CONTEXT_H_

#include <cuda.h>

#include <cstdio>
#include <cstdlib>
#include <source_location>

inline void Expect(CUresult result, CUresult wanted = CUDA_SUCCESS,
                   std::source_location where = std::source_location::current()) {
  if (result == wanted) return;
  (void)fprintf(stderr, "line %u: got %d, not %d\n", where.line(), result, wanted);
  std::_Exit(2);
}

inline void UseFirstDevice() {
  CUcontext context = nullptr;
  Expect(cuInit(0));
  Expect(cuDevicePrimaryCtxRetain(&context, 0));
  Expect(cuCtxSetCurrent(context));
}

#endif  // VRAMTRACE_TESTS_PROGRAMS_CONTEXT_H_
