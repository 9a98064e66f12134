#ifndef VRAMTRACE_TOOLS_ANALYSIS_BFC_DUMP_H_
#define VRAMTRACE_TOOLS_ANALYSIS_BFC_DUMP_H_

#include "tools/model/log_facts.h"
#include "trace_format/ledger.h"
#include "trace_format/read/catalog.h"

// Turns the list of chunks that a BFC allocator prints into a ledger.
namespace vramtrace::logs {

// These take a dump that is whole. Stack number N is its operation number N, and since a dump has
// no events, a chunk's address serves as its event's number.
Catalog CatalogOf(const LoggedFailure& oom);
void EnterChunks(const LoggedFailure& oom, Ledger& ledger);

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_ANALYSIS_BFC_DUMP_H_
