// Finds a static runtime's entry points. Each loads the address of its own name, for profilers.
#include <algorithm>
#include <cctype>
#include <cstring>
#include <set>

#include "simulator/redirect/image.h"

namespace fake_gpu {
namespace {

// lea register, [rip + displacement]
constexpr size_t kLeaBytes = 7;

uintptr_t TargetOfLea(const char* code) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(code);
  if ((bytes[0] & 0xfb) != 0x48 || bytes[1] != 0x8d || (bytes[2] & 0xc7) != 0x05) return 0;
  int32_t displacement = 0;
  std::memcpy(&displacement, bytes + 3, sizeof displacement);
  return reinterpret_cast<uintptr_t>(code) + kLeaBytes + displacement;
}

// Empty unless the address holds a whole string like "cudaMalloc" or "__cudaLaunchKernel".
std::string_view ApiNameAt(uintptr_t address, const std::vector<std::string_view>& readable) {
  for (const std::string_view segment : readable) {
    const uintptr_t offset = address - reinterpret_cast<uintptr_t>(segment.data());
    if (offset >= segment.size()) continue;
    std::string_view text = segment.substr(offset, 100);
    if (!text.starts_with("cuda") && !text.starts_with("__cuda")) return {};
    text = text.substr(0, text.find('\0'));
    const auto is_word = [](unsigned char each) { return std::isalnum(each) != 0 || each == '_'; };
    return std::ranges::all_of(text, is_word) ? text : std::string_view();
  }
  return {};
}

std::map<uintptr_t, std::set<std::string_view>> NamesByFunction(const Image& image) {
  const std::vector<uintptr_t> starts = image.FunctionStarts();
  const std::vector<std::string_view> readable = image.Segments(PF_R);
  std::map<uintptr_t, std::set<std::string_view>> names;
  for (const std::string_view code : image.Segments(PF_X)) {
    for (size_t offset = 0; offset + kLeaBytes <= code.size(); ++offset) {
      const uintptr_t target = TargetOfLea(&code[offset]);
      const std::string_view name = target != 0 ? ApiNameAt(target, readable) : "";
      if (name.empty()) continue;
      const auto next =
          std::ranges::upper_bound(starts, reinterpret_cast<uintptr_t>(&code[offset]));
      if (next != starts.begin()) names[*std::prev(next)].insert(name);
    }
  }
  return names;
}

}  // namespace

// A function that mentions several names is a table, and a name that several functions mention is
// left alone rather than guessed at.
Functions FindStaticRuntime(const Image& image) {
  Functions entry_points;
  std::set<std::string_view> ambiguous;
  for (const auto& [function, names] : NamesByFunction(image)) {
    if (names.size() == 1 && !entry_points.emplace(*names.begin(), function).second) {
      ambiguous.insert(*names.begin());
    }
  }
  for (const std::string_view name : ambiguous) entry_points.erase(name);
  return entry_points;
}

}  // namespace fake_gpu
