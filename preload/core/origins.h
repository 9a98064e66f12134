#ifndef VRAMTRACE_PRELOAD_CORE_ORIGINS_H_
#define VRAMTRACE_PRELOAD_CORE_ORIGINS_H_

#include <cstdint>

#include "trace_format/write/records.h"

namespace vramtrace::preload {

inline records::Origin PoolOrigin(proto::Framework framework, int device, uint64_t instance = 0) {
  return {.layer = proto::POOL,
          .api = NameOf(framework),
          .device = device,
          .framework = framework,
          .instance = instance};
}

}  // namespace vramtrace::preload

#endif  // VRAMTRACE_PRELOAD_CORE_ORIGINS_H_
