// The two calls by which Python hands TensorFlow work. A graph's operations then run on threads
// that have no Python frames of their own.
#include "preload/pools/interpose.h"
#include "preload/stacks/capture.h"

namespace vramtrace::preload::bfc {

VRAMTRACE_INTERPOSE(void, Execute, (void*, void*, int*, void*), "TFE_Execute")
VRAMTRACE_INTERPOSE(void, RunSession,
                    (void*, void*, void*, void*, int, void*, void*, int, void*, int, void*, void*),
                    "TF_SessionRun")

void Execute(void* operation, void* results, int* result_count, void* status) {
  HandStackToHelpers();
  OriginalExecute(__builtin_return_address(0))(operation, results, result_count, status);
}

void RunSession(void* session, void* options, void* inputs, void* input_values, int input_count,
                void* outputs, void* output_values, int output_count, void* targets,
                int target_count, void* metadata, void* status) {
  HandStackToHelpers();
  OriginalRunSession(__builtin_return_address(0))(session, options, inputs, input_values,
                                                  input_count, outputs, output_values, output_count,
                                                  targets, target_count, metadata, status);
}

}  // namespace vramtrace::preload::bfc
