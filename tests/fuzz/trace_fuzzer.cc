#include "tests/fuzz/fuzz_input.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  auto trace = vramtrace::TraceReader::Open("input", vramtrace::FileWith(bytes, size));
  if (trace.ok()) vramtrace::ExplainFully(*std::move(trace));
  return 0;
}
