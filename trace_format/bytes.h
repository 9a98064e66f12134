#ifndef VRAMTRACE_TRACE_FORMAT_BYTES_H_
#define VRAMTRACE_TRACE_FORMAT_BYTES_H_

#include <cstdint>

namespace vramtrace {

inline constexpr uint64_t kKiB = uint64_t{1} << 10;
inline constexpr uint64_t kMiB = uint64_t{1} << 20;
inline constexpr uint64_t kGiB = uint64_t{1} << 30;

// How far `amount` exceeds `bound`; zero if it does not.
constexpr uint64_t SaturatingSub(uint64_t amount, uint64_t bound) {
  return amount > bound ? amount - bound : 0;
}

// A job may ask for nearly 2^64 bytes, so this saturates.
constexpr uint64_t RoundUp(uint64_t amount, uint64_t unit) {
  return amount > UINT64_MAX - unit ? amount : (amount + unit - 1) / unit * unit;
}

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_BYTES_H_
