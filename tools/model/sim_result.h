#ifndef VRAMTRACE_TOOLS_MODEL_SIM_RESULT_H_
#define VRAMTRACE_TOOLS_MODEL_SIM_RESULT_H_

#include <cstdint>

#include "trace_format/event.h"

namespace vramtrace {

struct SimResult {
  enum End : uint8_t { kFits, kGetsPast, kFails, kDiverges };

  End end = kFits;
  Event at;  // Unless it fits.
  uint64_t requests = 0;
  uint64_t retries = 0;
  // On the device of the goal, else the one on which the pools take most.
  uint64_t peak_reserved = 0;
  uint64_t room_left = 0;  // At `at`: the largest request that could have been served next.
  uint64_t overfull = 0;   // At `at`: by how much the live blocks and the request exceed all room.
  bool began_mid_run = false;
  bool served_refused_request = false;
  bool saw_other_free_memory = false;

  bool succeeds() const { return end == kFits || end == kGetsPast; }
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_MODEL_SIM_RESULT_H_
