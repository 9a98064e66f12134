#ifndef VRAMTRACE_TOOLS_ANALYSIS_FAILURE_CONTEXT_H_
#define VRAMTRACE_TOOLS_ANALYSIS_FAILURE_CONTEXT_H_

#include <optional>

#include "tools/model/diagnosis.h"
#include "tools/analysis/failure_classifier.h"
#include "tools/analysis/device_usage.h"
#include "tools/analysis/ledger_cursor.h"

namespace vramtrace {

// A trace replayed up to a refused request.
class Scene {
 public:
  // `survey` has seen the whole trace.
  Scene(TraceReader& trace, const Refusal& refusal, const OccupancyTracker& survey);

  const Ledger& ledger() const { return replay_.ledger(); }
  const Evidence& evidence() const { return evidence_; }
  // The one that refused, or the one with most to spare if the driver did.
  const std::optional<PoolFigures>& pool() const { return pool_; }
  bool is_expandable() const { return is_expandable_; }

 private:
  uint64_t Needed(const Catalog& catalog, const Refusal& refusal) const;

  Replay replay_;
  std::optional<PoolFigures> pool_;
  bool is_expandable_ = false;
  Evidence evidence_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_FAILURE_CONTEXT_H_
