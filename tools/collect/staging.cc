#include "tools/collect/staging.h"

#include "tools/collect/trace_copy.h"
#include "tools/collect/trace_source.h"

namespace vramtrace {
namespace {

namespace fs = std::filesystem;

// False if the file itself has to do. On a full disk that is better than nothing.
bool CopyIfOpen(const std::string& path, const fs::path& to) {
  try {
    LocalTrace trace(path);
    const TraceState state = ReadState(trace);
    if (state.is_open) CopyTrace(trace, state, to, [](uint64_t, uint64_t) {});
    return state.is_open;
  } catch (const std::runtime_error&) {
    fs::remove(to);
    return false;
  }
}

}  // namespace

void Stage(const std::vector<std::string>& traces, const fs::path& folder) {
  for (const std::string& trace : traces) {
    const fs::path staged = folder / fs::path(trace).filename();
    if (!CopyIfOpen(trace, staged)) fs::create_symlink(fs::absolute(trace), staged);
  }
}

}  // namespace vramtrace
