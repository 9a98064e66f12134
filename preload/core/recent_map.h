#ifndef VRAMTRACE_PRELOAD_CORE_RECENT_MAP_H_
#define VRAMTRACE_PRELOAD_CORE_RECENT_MAP_H_

#include <tsl/robin_map.h>

#include <cstddef>
#include <cstdint>
#include <utility>

#include "trace_format/hash.h"

namespace vramtrace::preload {

// A map to numbers of definitions that a job cannot grow without end. It has every key that was
// used since `kGeneration` others were, and at most twice that many. What it forgets is defined
// again.
template <typename Key, size_t kGeneration>
class RecentMap {
 public:
  // Null if it is not here. The result is valid until the next call.
  const uint32_t* Find(const Key& key) {
    const auto entry = young_.find(key);
    return entry != young_.end() ? &entry->second : FindOld(key);
  }

  const uint32_t& Add(const Key& key, uint32_t number) {
    if (young_.size() >= kGeneration) {
      std::swap(young_, old_);
      young_.clear();
    }
    return young_[key] = number;
  }

  template <typename Define>
  uint32_t FindOr(const Key& key, Define define) {
    const uint32_t* known = Find(key);
    return known != nullptr ? *known : Add(key, define());
  }

  // Clearing a table would take as long as it once was large, each time.
  void Clear() { *this = {}; }

 private:
  [[gnu::noinline]] const uint32_t* FindOld(const Key& key) {
    const auto entry = old_.find(key);
    return entry != old_.end() ? &Add(key, entry->second) : nullptr;
  }

  tsl::robin_map<Key, uint32_t, WordHash> young_;
  tsl::robin_map<Key, uint32_t, WordHash> old_;
};

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_RECENT_MAP_H_
