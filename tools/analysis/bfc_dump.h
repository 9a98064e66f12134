#ifndef VRAMTRACE_TOOLS_ANALYSIS_BFC_DUMP_H_
#define VRAMTRACE_TOOLS_ANALYSIS_BFC_DUMP_H_

#include <cstdint>
#include <optional>

#include "tools/model/diagnosis.h"
#include "tools/model/log_facts.h"

namespace vramtrace::logs {

// The pool as a whole BFC dump lists it.
struct AddressMap {
  // Nothing unless the chunks add up to the dump's own totals. Sorts them by address.
  static std::optional<AddressMap> Of(ParsedOom& oom);

  uint64_t reserved = 0;
  uint64_t holes = 0;
  uint64_t largest_hole = 0;
};

// These are for a report that has an AddressMap. Stack number N is its operation number N, and
// since a dump has no events, a chunk's address serves as its event's number.
Catalog CatalogOf(const ParsedOom& oom);
void EnterChunks(const ParsedOom& oom, Ledger& ledger);
std::optional<Fragmentation> PinsInDump(const ParsedOom& oom, const FailureState& state);

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_ANALYSIS_BFC_DUMP_H_
