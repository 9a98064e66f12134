#ifndef VRAMTRACE_TRACE_FORMAT_EVENT_H_
#define VRAMTRACE_TRACE_FORMAT_EVENT_H_

#include <cstdint>

// The recorder takes only enum values and field numbers from here, so it links no protobuf.
#include "trace_format/trace.pb.h"

namespace vramtrace {

// Numbers of definitions in a trace. Zero means none.
using OriginId = uint32_t;
using FrameId = uint32_t;
using StackId = uint32_t;

// Ordinals from here up are refused, which bounds every table indexed by device.
inline constexpr int kMaxDevices = 128;

// One row of proto::Batch with its differences resolved.
struct Event {
  uint64_t index = 0;
  int64_t time_us = 0;
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t extra = 0;
  OriginId origin = 0;
  StackId stack = 0;
  proto::Kind kind = proto::KIND_UNKNOWN;
  // Copies from the origin, which every step of a replay needs.
  uint8_t layer = proto::LAYER_UNKNOWN;
  uint8_t device = 0;

  // The bytes that an ALLOC takes from its pool.
  uint64_t held() const { return size + extra; }

  bool operator==(const Event&) const = default;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_EVENT_H_
