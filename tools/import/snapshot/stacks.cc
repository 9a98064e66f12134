#include "tools/import/snapshot/stacks.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "absl/hash/hash.h"
#include "tools/model/call_site.h"
#include "tools/model/code_kind.h"

namespace vramtrace::snapshot {
namespace {

constexpr size_t kMaxDepth = 4096;

bool IsNative(std::string_view file, uint64_t line) {
  constexpr std::array kEndings = {".c",  ".cc",  ".cpp", ".cxx", ".h",  ".hpp", ".inc",
                                   ".cu", ".cuh", ".tcc", ".S",   ".so", ".rs",  "??"};
  if (file.ends_with(".py")) return false;
  return line == 0 || file.empty() || file.contains("/include/c++/") ||
         std::ranges::any_of(kEndings, [file](const char* end) { return file.ends_with(end); });
}

}  // namespace

Stacks::Stacks(const pickle::Document& document, TraceWriter& writer)
    : writer_(writer),
      filename_(document.Text("filename")),
      line_(document.Text("line")),
      name_(document.Text("name")) {}

StackId Stacks::Of(pickle::Value frames) {
  const std::span<const pickle::Value> items = frames.items();
  if (items.empty()) return 0;
  const auto [known, is_new] = by_items_.try_emplace(items.data());
  if (!is_new) return known->second;
  StackId stack = 0;
  for (size_t depth = std::min(items.size(), kMaxDepth); depth != 0; --depth) {
    const FrameId frame = FrameOf(items[depth - 1]);
    if (frame == 0) continue;
    StackId& inner = stacks_[{frame, stack}];
    if (inner == 0) inner = writer_.Define(records::Stack{frame, stack});
    stack = inner;
  }
  return known->second = stack;
}

uint64_t Stacks::RootOf(pickle::Value frames) const {
  for (const pickle::Value frame : frames.items() | std::views::reverse) {
    const pickle::Value file = frame[filename_];
    if (!IsNative(file.text(), frame[line_].integer().value_or(0))) {
      return absl::HashOf(file.identity(), frame[name_].identity());
    }
  }
  return 0;
}

StackId Stacks::StandIn(const char* name) {
  StackId& stack = stand_ins_[name];
  if (stack != 0) return stack;
  const FrameId frame = writer_.Define(
      records::Frame{.operation = name, .in_backward = std::string_view(name) == kBackwardPass});
  return stack = writer_.Define(records::Stack{frame, 0});
}

FrameId Stacks::FrameOf(pickle::Value record) {
  constexpr size_t kMaxText = 4096;
  const pickle::Value file = record[filename_];
  const pickle::Value name = record[name_];
  const uint64_t line = record[line_].integer().value_or(0);
  const auto [known, is_new] = frames_.try_emplace({file.identity(), name.identity(), line});
  const std::string_view path = file.text().substr(0, kMaxText);
  if (is_new && !IsNative(path, line)) {
    known->second =
        writer_.Define(records::Frame{.file = PortablePath(path),
                                      .line = static_cast<uint32_t>(line),
                                      .function = std::string(name.text().substr(0, kMaxText))});
  }
  return known->second;
}

}  // namespace vramtrace::snapshot
