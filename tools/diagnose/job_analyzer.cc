#include "tools/diagnose/job_analyzer.h"

#include <utility>

#include "tools/analysis/analyze.h"
#include "tools/model/exit_status.h"

namespace vramtrace {

namespace {

// Steps are the bulk of a diagnosis, and only fixes need them all.
std::vector<Step> SomeOf(const std::vector<Step>& steps) {
  constexpr size_t kMost = 256;
  std::vector<Step> some;
  for (size_t i = 0; i < steps.size(); i += steps.size() / kMost + 1) some.push_back(steps[i]);
  return some;
}

}  // namespace

void Examination::Add(size_t number, std::unique_ptr<TraceReader> trace) {
  Diagnosis examined = Examine(*trace);
  const std::scoped_lock lock(mutex_);
  Diagnosis* behind = &(processes_[number] = std::move(examined));
  if (!lead_trace_) lead_ = number;
  Diagnosis& lead = processes_[lead_];
  if (Displaces(*behind, number, lead, lead_)) {
    behind = std::exchange(lead_, number) == number ? nullptr : &lead;
    lead_trace_ = std::move(trace);
  }
  if (behind != nullptr) behind->steps = SomeOf(behind->steps);
}

Findings Examination::Finish() && {
  if (lead_trace_) SeekFixes(*lead_trace_, processes_[lead_]);
  std::vector<Diagnosis> processes;
  processes.reserve(processes_.size());
  for (auto& [number, process] : processes_) processes.push_back(std::move(process));
  ConcludeJob(processes);
  return {std::move(processes), std::move(lead_trace_)};
}

}  // namespace vramtrace
