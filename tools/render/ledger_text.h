#ifndef VRAMTRACE_TOOLS_RENDER_LEDGER_TEXT_H_
#define VRAMTRACE_TOOLS_RENDER_LEDGER_TEXT_H_

#include <string>
#include <vector>

#include "tools/model/diagnosis.h"
#include "tools/render/lines.h"

// The rows that show where a device's bytes are.
namespace vramtrace {

// "GPU 0 (NVIDIA H100, 79.2 GiB)".
std::string FormatDevice(const DeviceSummary& device);

// These add up to the device's total.
Lines LedgerRows(const FailureState& state, const std::vector<PoolStats>& pools,
                 const std::vector<AllocationGroup>& outside_pools, bool has_pool);

// What the pool's peak leaves out: other pools, libraries, and memory that is not the device's.
Lines BesideThePeak(const Diagnosis& diagnosis, const DeviceSummary& device);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_LEDGER_TEXT_H_
