#include "tools/report/report_page.h"

#include <zlib.h>

#include <new>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

// ReportPage.cmake makes these two files. The assembler takes a megabyte in at once, where the
// compiler would need seconds for an array.
asm(".pushsection .rodata\n"
    "vramtrace_page: .incbin \"" VRAMTRACE_REPORT_PARTS
    "/page.html\"\n"
    "vramtrace_plotly: .incbin \"" VRAMTRACE_REPORT_PARTS
    "/plotly.base64\"\n"
    "vramtrace_parts_end:\n"
    ".popsection");
extern "C" const char vramtrace_page[], vramtrace_plotly[], vramtrace_parts_end[];

namespace vramtrace {
namespace {

// Browsers can inflate this, and not zstd.
std::string Deflate(std::string_view text) {
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                reinterpret_cast<const Bytef*>(text.data()), text.size(), Z_BEST_SPEED) != Z_OK) {
    throw std::bad_alloc();
  }
  packed.resize(size);
  return packed;
}

std::string Opening(const std::string& id, const char* format = "deflate") {
  return absl::StrCat(R"(<script type="text/plain" id="packed-)", id, R"(" data-format=")", format,
                      R"(">)");
}

}  // namespace

Packed Pack(std::string_view json) { return {absl::Base64Escape(Deflate(json))}; }

void WriteReportPage(const Packed& job, std::span<const std::vector<Packed>> views,
                     const ByteSink& sink) {
  constexpr const char* kClosing = "</script>\n";
  sink(kReportSignature);
  sink({vramtrace_page, vramtrace_plotly});
  sink(Opening("plotly", "gzip"));
  sink({vramtrace_plotly, vramtrace_parts_end});
  sink(kClosing);
  const auto append = [](std::string* text, const Packed& part) { *text += part.base64; };
  for (size_t i = 0; i < views.size(); ++i) {
    sink(absl::StrCat(Opening(absl::StrCat("view-", i)), absl::StrJoin(views[i], " ", append),
                      kClosing));
  }
  sink(absl::StrCat(Opening("job"), job.base64, kClosing, "</body>\n</html>\n"));
}

}  // namespace vramtrace
