#ifndef VRAMTRACE_TOOLS_COLLECT_COLLECTION_H_
#define VRAMTRACE_TOOLS_COLLECT_COLLECTION_H_

#include <cstdint>
#include <filesystem>
#include <string>

#include "tools/collect/trace_copy.h"
#include "tools/collect/trace_source.h"

namespace vramtrace {

struct Fetched {
  bool is_new = false;  // Otherwise the folder had as much already.
  bool is_open = false;
  uint64_t bytes = 0;
  uint64_t resumed_bytes = 0;
};

// Brings a trace into `folder`, where it is `name`.
//
// Guarantees:
// - The name appears only when the copy is whole. A copy that is cut short goes on next time, if
//   the source is still the same file.
// - A file is replaced only if this function wrote it, it is unchanged since, and the new copy is
//   of the same process and no older.
// - Threads and processes may fetch one name at once, as nodes that share a folder do.
Fetched FetchInto(const std::filesystem::path& folder, const std::string& name, RemoteTrace& source,
                  const OnProgress& on_progress);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_COLLECT_COLLECTION_H_
