#include "tools/analysis/process_info.h"

#include <algorithm>

#include "tools/analysis/rank_env.h"

namespace vramtrace {

void DescribeTrace(const TraceReader& trace, Diagnosis& diagnosis) {
  const Catalog& catalog = trace.catalog();
  diagnosis.path = trace.path();
  diagnosis.process = catalog.process();
  diagnosis.rank = RankOf(catalog.process());
  diagnosis.ending = catalog.ending();
  diagnosis.components = catalog.components();
  diagnosis.coverage = trace.coverage();
  diagnosis.dropped_events = trace.begin_event();
  diagnosis.keeps_peaks_and_failures = trace.overview() && !trace.overview()->lacks_landmarks();
  diagnosis.events = trace.end_event() - trace.begin_event();
  diagnosis.lost_events = trace.header().lost_events;
  diagnosis.stop_errno = trace.header().stop_errno;
  diagnosis.gaps = catalog.gaps();
  // Once memory has escaped the hooks, the recorder starts CUPTI or says why it cannot.
  if (std::ranges::count(diagnosis.gaps, proto::Gap::CUPTI, &proto::Gap::what) > 1 ||
      std::ranges::count(diagnosis.components, "CUPTI", &proto::Component::name) != 0) {
    std::erase_if(diagnosis.gaps,
                  [](const auto& gap) { return gap.reason() == kCuptiNotAskedFor; });
  }
}

}  // namespace vramtrace
