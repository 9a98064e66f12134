#include "tools/cli/collection_log.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "tools/cli/commands.h"
#include "tools/cli/console.h"
#include "tools/render/format.h"

namespace vramtrace {
namespace {

using namespace std::chrono_literals;

void WriteLine(const std::string& line) { PrintStderr(Printable(line) + "\n"); }

}  // namespace

void CollectionLog::Found(size_t traces) {
  const std::scoped_lock lock(mutex_);
  counts_.found += traces;
}

void CollectionLog::Advance(const std::string& name, uint64_t arrived, uint64_t left) {
  const std::scoped_lock lock(mutex_);
  counts_.bytes += arrived;
  const bool is_screen = IsScreen(STDERR_FILENO);
  if (Clock::now() - last_shown_ < (is_screen ? 100ms : 5s)) return;
  last_shown_ = Clock::now();
  const std::string line =
      absl::StrCat(counts_.fetched + counts_.present, " of ", Counted(counts_.found, "trace"), ", ",
                   FormatBytes(counts_.bytes), " so far; ", FormatBytes(left), " left of ", name);
  is_screen ? ShowStatus(Printable(line)) : WriteLine(line);
}

void CollectionLog::Done(const std::string& name, const Fetched& result) {
  const std::scoped_lock lock(mutex_);
  ++(result.is_new ? counts_.fetched : counts_.present);
  if (!result.is_new) return;
  WriteLine(absl::StrCat(
      name, ": ", FormatBytes(result.bytes),
      result.resumed_bytes == 0 ? "" : ", resumed after " + FormatBytes(result.resumed_bytes),
      result.is_open ? ", not finished" : ""));
}

void CollectionLog::Fail(const std::string& subject, const std::string& reason) {
  const std::scoped_lock lock(mutex_);
  ++counts_.failures;
  Warn(absl::StrCat(subject, ": ", reason));
}

CollectionLog::Counts CollectionLog::Finish() {
  const std::scoped_lock lock(mutex_);
  ShowStatus("");
  return counts_;
}

}  // namespace vramtrace
