#ifndef VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_REWIND_H_
#define VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_REWIND_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "tools/import/snapshot/snapshot.h"

namespace vramtrace::snapshot {

// Cuts runs of an expandable segment into pages. A history does not say how large they are.
class Pages {
 public:
  // Throws std::invalid_argument if the device has more pages than its records can account for.
  Pages(const Device& device, const Settings& settings);

  std::vector<Segment> Of(const Range& run) const;

 private:
  uint64_t small_;
  uint64_t large_;
  absl::flat_hash_set<uint64_t> small_pages_;
};

// A device before the first entry of its history. Both lists are by address.
struct Start {
  std::vector<Segment> segments;  // An expandable one is a page.
  std::vector<Block> blocks;
  bool is_consistent = true;  // If not, entries are missing between that one and the snapshot.
};

// Undoes the history, newest entry first. On the way, entries get what only the final state shows:
// a segment's private pool, and a block's rounding.
Start Rewind(Device& device, const Pages& pages);

}  // namespace vramtrace::snapshot

#endif  // VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_REWIND_H_
