#ifndef VRAMTRACE_TOOLS_REPORT_SITE_TABLE_H_
#define VRAMTRACE_TOOLS_REPORT_SITE_TABLE_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "tools/model/diagnosis.h"

namespace vramtrace {

// Each is a place in one of SiteTable's lists, counted from 1. Zero means none.
using SiteId = uint32_t;
using CallId = uint32_t;
using PlaceId = uint32_t;

// The sites of a whole job, each held once. Ranks run the same code, and stacks share their
// callers, so this grows far more slowly than either.
class SiteTable {
 public:
  struct Call {
    PlaceId place;
    CallId caller;
  };
  struct Entry {
    CallSite site;  // Without its stack.
    CallId innermost;
    SiteId forward;
  };

  SiteId Add(CallSite site);
  // Returns the new number of each of the other's sites, by its old one.
  std::vector<SiteId> Merge(SiteTable other);

  const std::vector<ResolvedFrame>& places() const { return places_; }
  const std::vector<Call>& calls() const { return calls_; }
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  PlaceId Add(ResolvedFrame place);
  CallId Add(Call call);
  SiteId Add(Entry entry);

  std::vector<ResolvedFrame> places_;
  std::vector<Call> calls_;
  std::vector<Entry> entries_;
  absl::flat_hash_map<std::string, PlaceId> place_ids_;
  absl::flat_hash_map<std::pair<PlaceId, CallId>, CallId> call_ids_;
  absl::flat_hash_map<std::pair<CallId, SiteId>, SiteId> site_ids_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_REPORT_SITE_TABLE_H_
