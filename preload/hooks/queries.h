#ifndef VRAMTRACE_PRELOAD_HOOKS_QUERIES_H_
#define VRAMTRACE_PRELOAD_HOOKS_QUERIES_H_

#include "preload/hooks/driver_layer.h"

// Handlers for calls that take no memory, but show that the job may act differently under another
// allocator setting.
namespace vramtrace::preload {

void RecordHabit(const Call& call, proto::Kind kind) noexcept;

template <proto::Kind kKind, typename Real, typename... Arguments>
auto OnQuery(const Call& call, Real real, Arguments... arguments) {
  const auto result = real(arguments...);
  if (result == 0) RecordHabit(call, kKind);
  return result;
}

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_HOOKS_QUERIES_H_
