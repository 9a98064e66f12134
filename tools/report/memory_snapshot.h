#ifndef VRAMTRACE_TOOLS_REPORT_MEMORY_SNAPSHOT_H_
#define VRAMTRACE_TOOLS_REPORT_MEMORY_SNAPSHOT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "tools/analysis/training_stages.h"
#include "tools/report/segment_map.h"
#include "tools/report/site_table.h"
#include "tools/analysis/call_sites.h"
#include "tools/analysis/group_by.h"
#include "tools/report/timeline.h"

namespace vramtrace {

// A Tally that outlives its ledger.
struct Holding {
  uint64_t bytes = 0;
  uint64_t blocks = 0;
  Category category = Category::kUnknown;
  std::string library = {};
  SiteId site = 0;
};

struct Holdings {
  std::vector<Holding> largest;  // Largest first.
  Holding rest = {};             // The bytes and blocks of those for which there was no room.
};

// One device at one moment.
struct Picture {
  Reading ledger;
  bool shows_holes = false;  // Not where the driver places the blocks.
  std::vector<Segment> segments;
  Holdings by_stack;
  Holdings by_line;
  Holdings by_category;
  Holdings by_library;  // With the memory outside the pools, as in `top`.
};

// Takes the pictures of one trace.
class Camera {
 public:
  struct Limits {
    size_t pieces;
    size_t holdings;
  };

  // `pins` are the numbers of the events that allocated them.
  Camera(const Catalog& catalog, absl::flat_hash_set<uint64_t> pins, Limits limits, Phases& phases,
         SiteTable& table);

  // `doing` is the stack of the moment's event. Leaves the picture's ledger to the caller.
  Picture Take(const Ledger& ledger, const DeviceSummary& device, StackId doing);

  // The time and room that the pictures have cost so far, in units of one block looked at.
  uint64_t effort() const { return effort_; }

 private:
  SiteId SiteOf(StackId stack);
  const std::string& LibraryOf(const Event& block);
  Holdings Largest(std::vector<Tally> tallies);
  void AddHoldings(std::span<const Event* const> blocks, std::span<const Category> categories,
                   Picture& picture);
  void AddHoldersOutsidePools(const Ledger& ledger, int device, Holdings& holdings);

  const Catalog& catalog_;
  absl::flat_hash_set<uint64_t> pins_;
  Limits limits_;
  Phases& phases_;
  SiteTable& table_;
  Sites sites_;
  absl::flat_hash_map<StackId, SiteId> site_ids_;
  absl::flat_hash_map<std::pair<BookId, StackId>, std::string> libraries_;
  uint64_t effort_ = 0;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPORT_MEMORY_SNAPSHOT_H_
