#ifndef VRAMTRACE_TOOLS_MODEL_RANKS_H_
#define VRAMTRACE_TOOLS_MODEL_RANKS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/model/call_site.h"

namespace vramtrace {

// One rank of a job against the others. Lists of ranks ascend.
struct Ranks {
  // From the median of those that did not run out.
  struct Difference {
    uint64_t bytes = 0;  // Live, with the request.
    uint64_t usual_bytes = 0;
    std::optional<AllocationGroup> line = std::nullopt;  // Nothing if the two are about the same.
    uint64_t usual_line_bytes = 0;
  };
  // A rank that holds memory on another's GPU.
  struct ForeignRank {
    int rank = 0;
    std::string host;
    int device = 0;  // As that rank numbers it.
    int owner = 0;
    uint64_t bytes = 0;
    std::optional<ResolvedFrame> line;
  };

  int count = 0;
  size_t hosts = 0;
  int restarts = 0;
  std::optional<Difference> difference = std::nullopt;
  std::vector<ForeignRank> foreign_ranks = {};
  std::vector<int> also_ran_out = {};
  std::vector<int> secondary_failures = {};
  std::vector<int> untraced = {};
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_MODEL_RANKS_H_
