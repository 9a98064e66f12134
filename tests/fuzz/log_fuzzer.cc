#include "tests/fuzz/fuzz_input.h"
#include "tools/import/input_kind.h"
#include "tools/import/log/log_reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  vramtrace::InputFile file = vramtrace::FileWith(bytes, size);
  // Only a log's head has to look like text, so whatever this says, the reader must cope.
  vramtrace::KindOf(file).IgnoreError();
  vramtrace::logs::LogReader reader;
  if (!reader.Read(file).ok()) std::abort();
  vramtrace::ExplainFully(std::move(reader).Finish());
  return 0;
}
