#ifndef VRAMTRACE_TOOLS_CLI_COLLECTION_LOG_H_
#define VRAMTRACE_TOOLS_CLI_COLLECTION_LOG_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>

#include "tools/collect/collection.h"

namespace vramtrace {

// Tells on standard error how a collection goes, and keeps its counts. Any thread may call it.
class CollectionLog {
 public:
  struct Counts {
    size_t found = 0;
    size_t fetched = 0;
    size_t present = 0;
    size_t failures = 0;
    uint64_t bytes = 0;
  };

  void Found(size_t traces);
  void Advance(const std::string& name, uint64_t arrived, uint64_t left);
  void Done(const std::string& name, const Fetched& result);
  void Fail(const std::string& subject, const std::string& reason);

  Counts Finish();

 private:
  using Clock = std::chrono::steady_clock;

  std::mutex mutex_;
  Counts counts_;
  Clock::time_point last_shown_ = Clock::now();
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_CLI_COLLECTION_LOG_H_
