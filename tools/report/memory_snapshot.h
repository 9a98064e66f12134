#ifndef VRAMTRACE_TOOLS_REPORT_MEMORY_SNAPSHOT_H_
#define VRAMTRACE_TOOLS_REPORT_MEMORY_SNAPSHOT_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "tools/analysis/call_sites.h"
#include "tools/analysis/categories.h"
#include "tools/analysis/group_by.h"
#include "tools/analysis/training_stages.h"
#include "tools/report/segment_map.h"
#include "tools/report/site_table.h"
#include "tools/report/timeline.h"

namespace vramtrace {

// A BlockGroup that outlives its ledger.
struct GroupTotal {
  uint64_t bytes = 0;
  uint64_t blocks = 0;
  Category category = Category::kUnknown;
  std::string name = {};  // Of its library, or by module of that.
  SiteId site = 0;
};

struct GroupTotals {
  std::vector<GroupTotal> largest;  // Largest first.
  GroupTotal rest = {};             // The bytes and blocks of those for which there was no room.
};

// One device at one moment.
struct MemorySnapshot {
  TimelinePoint ledger;
  bool shows_holes = false;  // Not where the driver places the blocks.
  std::vector<Segment> segments;
  GroupTotals by_stack;
  GroupTotals by_line;
  GroupTotals by_category;
  GroupTotals by_module;
  GroupTotals by_library;  // With the memory outside the pools, as in `top`.
};

// Takes the snapshots of one trace.
class SnapshotBuilder {
 public:
  struct Limits {
    size_t pieces;
    size_t groups;
  };

  SnapshotBuilder(const Catalog& catalog, const Diagnosis& diagnosis, Limits limits,
                  StageClassifier& stages, SiteTable& table);

  // `doing` is the stack of the moment's event. Leaves the snapshot's ledger to the caller.
  MemorySnapshot Take(const Ledger& ledger, const DeviceSummary& device, StackId doing);

  // The time and room that the snapshots have cost so far, in units of one block looked at.
  uint64_t cost() const { return cost_; }

 private:
  SiteId SiteOf(StackId stack);
  std::vector<Segment> SegmentsOf(const Ledger& ledger, const DeviceSummary& device,
                                  const std::vector<const Event*>& blocks,
                                  std::span<const Category> categories, bool& shows_holes) const;
  GroupTotals Largest(const BlockGroups& sorted);
  GroupTotals LargestModules(const BlockGroups& blocks);

  const Catalog& catalog_;
  absl::flat_hash_set<uint64_t> blockers_;  // The numbers of the events that allocated them.

  Limits limits_;
  StageClassifier& stages_;
  Categorizer categorizer_{catalog_, stages_};
  SiteTable& table_;
  SiteResolver sites_;
  Grouper grouper_{catalog_, sites_};
  absl::flat_hash_map<StackId, SiteId> site_ids_;
  uint64_t cost_ = 0;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPORT_MEMORY_SNAPSHOT_H_
