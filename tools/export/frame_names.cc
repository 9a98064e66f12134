#include "tools/export/frame_names.h"

#include "absl/strings/str_cat.h"
#include "tools/render/format.h"

namespace vramtrace::exports {

FrameNames NamesOf(const proto::Frame& frame, const proto::Symbol* symbol) {
  if (!frame.operation().empty()) return {"", Printable(frame.operation())};
  if (frame.native_offset() == 0) {
    return {Printable(frame.file()), Printable(frame.function()), frame.line()};
  }
  if (symbol == nullptr) symbol = &proto::Symbol::default_instance();
  const std::string& module = frame.file();
  return {Printable(symbol->line() != 0 ? symbol->file() : module),
          Printable(!symbol->function().empty()
                        ? symbol->function()
                        : absl::StrCat(module.substr(module.rfind('/') + 1), "+0x",
                                       absl::Hex(frame.native_offset()))),
          symbol->line()};
}

}  // namespace vramtrace::exports
