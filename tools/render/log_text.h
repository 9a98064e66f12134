#ifndef VRAMTRACE_TOOLS_RENDER_LOG_TEXT_H_
#define VRAMTRACE_TOOLS_RENDER_LOG_TEXT_H_

#include <string>

#include "tools/model/diagnosis.h"
#include "tools/model/log_facts.h"
#include "tools/render/lines.h"

// The sentences that only a log calls for.
namespace vramtrace {

// Why a logged failure's cause cannot be told. `pool` is the name of its pool.
std::string WhatTheLogLacks(const logs::LogFacts& log, const logs::LoggedFailure& oom,
                            const FailureState& state, const std::string& pool);
// How a pool can count more than was on the device.
std::string WhyOvercommitted(const logs::LogFacts& log, const logs::LoggedFailure& oom);

// The verdict on a log that shows no failed request.
Lines LinesWithoutFailure(const logs::LogFacts& log, const FailureCounts& counts);

// The command that would record the job, and the lines that suggest it.
std::string CommandToRecord(const logs::LogFacts& log);
Lines RecordItLines(const Diagnosis& diagnosis, const logs::LogFacts& log);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_LOG_TEXT_H_
