#ifndef VRAMTRACE_TOOLS_ANALYSIS_DEVICE_USAGE_H_
#define VRAMTRACE_TOOLS_ANALYSIS_DEVICE_USAGE_H_

#include <array>
#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "tools/model/device.h"
#include "trace_format/read/catalog.h"

namespace vramtrace {

// Puts the device layer's events together into samples.
class DeviceUsageTracker {
 public:
  // No sample has more events than this.
  static constexpr uint64_t kLongestSample = 2048;

  explicit DeviceUsageTracker(const Catalog& catalog) : catalog_(catalog) {}

  // `ledger` has the event applied.
  void Observe(const Event& event, const Ledger& ledger) {
    if (event.pool_index == proto::DEVICE || event.kind == proto::LIMIT)
      ObserveClosely(event, ledger);
  }

  const std::optional<DeviceUsage>& latest(int device) const { return latest_[device]; }
  // Nothing unless the pool took its size from what was free when it started.
  std::optional<PoolInitState> InitStateOf(PoolIndex pool) const;

 private:
  void ObserveClosely(const Event& event, const Ledger& ledger);
  void Close(const Event& event, const Ledger& ledger);
  void NotePoolInit(const Event& limit, const Ledger& ledger);

  const Catalog& catalog_;
  DeviceUsage open_;
  std::array<std::optional<DeviceUsage>, kMaxDevices> latest_;
  absl::flat_hash_map<PoolIndex, PoolInitState> pool_inits_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ANALYSIS_DEVICE_USAGE_H_
