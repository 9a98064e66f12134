#include "tools/diagnose/job_analyzer.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "tools/diagnose/candidate_fixes.h"
#include "tools/diagnose/diagnose.h"
#include "tools/diagnose/fixes.h"
#include "tools/diagnose/ranks.h"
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

void JobAnalyzer::Add(size_t number, std::unique_ptr<TraceReader> trace) {
  Diagnosis diagnosis = Diagnose(*trace, depth_);
  Keep(number, std::move(diagnosis), std::move(trace));
}

void JobAnalyzer::Add(size_t number, Analysis log) {
  Keep(number, Diagnose(std::move(log), nullptr), nullptr);
}

void JobAnalyzer::Keep(size_t number, Diagnosis diagnosis, std::unique_ptr<TraceReader> trace) {
  const std::scoped_lock lock(mutex_);
  Diagnosis* behind = &(processes_[number] = std::move(diagnosis));
  Diagnosis* lead = lead_ ? &processes_[*lead_] : nullptr;
  if (lead == nullptr ||
      (number < lead_ ? !IsMoreSevere(*lead, *behind) : IsMoreSevere(*behind, *lead))) {
    behind = lead;
    lead_ = number;
    lead_trace_ = std::move(trace);
  }
  if (behind != nullptr) behind->trends.steps = SomeOf(behind->trends.steps);
}

AnalyzedJob JobAnalyzer::Finish() && {
  AnalyzedJob job{{}, std::move(lead_trace_)};
  std::vector<Diagnosis>& processes = job.answer.processes;
  processes.reserve(processes_.size());
  for (auto& [number, process] : processes_) processes.push_back(std::move(process));
  CountRestarts(processes);
  std::ranges::stable_sort(processes, IsMoreSevere);
  if (processes.empty() || depth_ == Depth::kPeaks) return job;

  // Replay follows other processes by NVML's pids, which RecognizeRanks replaces.
  const FixEvidence evidence =
      job.lead_trace ? GatherFixEvidence(*job.lead_trace, processes.front()) : FixEvidence();
  RecognizeRanks(processes);
  SuggestFixes(evidence, processes.front());
  for (Diagnosis& other : processes | std::views::drop(1)) SuggestFixes({}, other);
  job.answer.ranks = CompareRanks(processes);
  return job;
}

}  // namespace vramtrace
