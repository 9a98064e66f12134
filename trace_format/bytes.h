#ifndef VRAMTRACE_TRACE_FORMAT_BYTES_H_
#define VRAMTRACE_TRACE_FORMAT_BYTES_H_

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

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

// "24G", "24 GiB" or "1.5gb", all in powers of 1024, up to 1024T. It allocates nothing and follows
// no locale, since the recorder uses it too.
inline std::optional<uint64_t> SizeFromText(std::string_view text) {
  constexpr double kLargest = 0x1p50;
  const auto skip_spaces = [&text] {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
  };
  const auto take = [&text](char lower) {
    const bool is_next =
        !text.empty() && (text.front() == lower || text.front() == lower - 'a' + 'A');
    if (is_next) text.remove_prefix(1);
    return is_next;
  };
  skip_spaces();
  double amount = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), amount, std::chars_format::fixed);
  text.remove_prefix(end - text.data());
  skip_spaces();
  constexpr std::string_view kPrefixes = "kmgt";
  if (const auto* prefix = std::ranges::find_if(kPrefixes, take); prefix != kPrefixes.end()) {
    amount = std::ldexp(amount, 10 * static_cast<int>(prefix - kPrefixes.begin() + 1));
    take('i');
  }
  take('b');
  skip_spaces();
  const bool is_valid = error == std::errc() && text.empty() && amount >= 0 && amount <= kLargest;
  return is_valid ? std::optional(static_cast<uint64_t>(amount)) : std::nullopt;
}

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_BYTES_H_
