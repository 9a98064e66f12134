#include "tools/allocators/frameworks.h"

#include <array>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "trace_format/bytes.h"

namespace vramtrace {

const FrameworkFacts& FactsOf(proto::Framework framework) {
  // In the order of proto::Framework.
  static constexpr std::array<FrameworkFacts, proto::Framework_ARRAYSIZE> kFacts = {{
      {512, true},
      {1, false},
      {256, false},
      {256, false},
      {512, true},
      {256, false},
  }};
  return kFacts[framework];
}

bool ReleasesSegments(proto::Framework framework, uint64_t segments, bool has_limit) {
  switch (framework) {
    case proto::PYTORCH:
    case proto::CUPY:
      return true;
    case proto::TENSORFLOW:  // Only a pool that grows collects its regions.
      return segments > 1;
    case proto::RMM:
      return segments > 1 && has_limit;
    default:
      return false;
  }
}

bool IsAtLeast(const Catalog& catalog, proto::Framework framework, std::pair<int, int> version) {
  for (const proto::Component& component : catalog.components()) {
    const std::vector<std::string> parts = absl::StrSplit(component.version(), '.');
    std::pair<int, int> found;
    if (component.name() == NameOf(framework) && parts.size() >= 2 &&
        absl::SimpleAtoi(parts[0], &found.first) && absl::SimpleAtoi(parts[1], &found.second)) {
      return found >= version;
    }
  }
  return true;
}

bool IsTensorFlowsOwnLimit(uint64_t limit, uint64_t available, uint32_t compute_major) {
  // How far what is free may have moved while TensorFlow started.
  constexpr uint64_t kSlack = 32 * kMiB;
  return limit + TensorFlowsReserve(available, compute_major) + kSlack >= available;
}

uint64_t TensorFlowsReserve(uint64_t available, uint32_t compute_major) {
  if (available < 2 * kGiB) return 225 * kMiB;
  if (compute_major <= 7) return (compute_major == 7 ? 1050 : 500) * kMiB;
  return (compute_major == 8 ? 1536 : 1800) * kMiB;
}

}  // namespace vramtrace
