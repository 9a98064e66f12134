#include "tests/fuzz/fuzz_input.h"
#include "tools/import/snapshot/import.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  vramtrace::InputFile file = vramtrace::FileWith(bytes, size);
  auto trace = vramtrace::ImportSnapshot("input", file);
  if (!trace.ok()) return 0;
  if ((*trace)->coverage() != vramtrace::Coverage::kFinished) std::abort();
  vramtrace::ExplainFully(*std::move(trace));
  return 0;
}
