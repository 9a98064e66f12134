#include "tools/render/report_page.h"

#include <zlib.h>

#include <new>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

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

void WritePacked(const ByteSink& sink, const std::string& id, const char* format,
                 std::string_view base64) {
  sink(absl::StrCat(R"(<script type="text/plain" id="packed-)", id, R"(" data-format=")", format,
                    R"(">)"));
  sink(base64);
  sink("</script>\n");
}

}  // namespace

void ReportPage::SetView(size_t number, std::string_view json) {
  views_[number] = absl::Base64Escape(Deflate(json));
}

void ReportPage::Write(std::string_view job_json, const ByteSink& sink) const {
  sink(kReportSignature);
  sink({vramtrace_page, vramtrace_plotly});
  WritePacked(sink, "plotly", "gzip", {vramtrace_plotly, vramtrace_parts_end});
  for (size_t i = 0; i < views_.size(); ++i) {
    WritePacked(sink, absl::StrCat("view-", i), "deflate", views_[i]);
  }
  WritePacked(sink, "job", "deflate", absl::Base64Escape(Deflate(job_json)));
  sink("</body>\n</html>\n");
}

}  // namespace vramtrace
