#ifndef VRAMTRACE_TOOLS_DIAGNOSE_SAVINGS_H_
#define VRAMTRACE_TOOLS_DIAGNOSE_SAVINGS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "tools/analysis/call_sites.h"
#include "tools/analysis/training_stages.h"
#include "tools/model/device.h"
#include "tools/model/diagnosis.h"
#include "tools/model/failure.h"
#include "tools/model/fix.h"

namespace vramtrace {

uint64_t IdleInGraphPools(const Ledger& ledger, const Catalog& catalog,
                          const DeviceSummary& device);

// Changes to a PyTorch job that would keep less alive at its failure, the most apt first. `blocks`
// are those live then.
std::vector<Fix> EstimateSavings(const Diagnosis& diagnosis, const Failure& failure,
                                 std::span<const Event* const> blocks, const CategoryTotals& held,
                                 StageClassifier& stages, SiteResolver& sites);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_DIAGNOSE_SAVINGS_H_
