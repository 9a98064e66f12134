#ifndef VRAMTRACE_TOOLS_RENDER_LEDGER_TEXT_H_
#define VRAMTRACE_TOOLS_RENDER_LEDGER_TEXT_H_

#include <string>
#include <vector>

#include "tools/model/diagnosis.h"

// The rows that show where a device's bytes are.
namespace vramtrace {

// "PyTorch's pool".
std::string PoolName(proto::Framework framework);
// "rank 1 of this job (python train.py, pid 7)".
std::string NameOf(const OtherProcess& other_process);

// These add up to the device's total.
std::vector<std::string> LedgerAtFailure(const Failure& failure, const DeviceSummary& device);

// What the pool's peak leaves out: other pools, libraries, and memory that is not the device's.
std::vector<std::string> BesideThePeak(const Diagnosis& diagnosis, const DeviceSummary& device);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_LEDGER_TEXT_H_
