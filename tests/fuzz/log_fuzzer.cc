#include "tests/fuzz/fuzz_input.h"
#include "tools/import/input_kind.h"
#include "tools/import/log/log_analysis.h"
#include "tools/import/log/log_reader.h"
#include "tools/render/log_json.h"
#include "tools/render/log_text.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  vramtrace::InputFile file = vramtrace::FileWith(bytes, size);
  // Only a log's head has to look like text, so whatever this says, the reader must cope.
  vramtrace::KindOf(file).IgnoreError();
  vramtrace::logs::LogReader reader;
  if (!reader.Read(file).ok()) std::abort();
  const vramtrace::logs::Answer answer = vramtrace::logs::Conclude(std::move(reader).Finish());
  if (vramtrace::RenderLogText(answer).empty() || vramtrace::RenderLogJson(answer).empty())
    std::abort();
  return 0;
}
