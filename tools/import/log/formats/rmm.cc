#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::rmm {
namespace {

constexpr LogSource kRmm = {"RMM", proto::RMM};

// One message nests those of each resource that the request passed through.
void ReadRefusal(const Match& match, ProcessParser& parser) {
  ParsedOom& oom = parser.Continue(kRmm, match);
  parser.MarkIfRaised(match);
  if (!oom.request) oom.request = match.Request(0);
  oom.names_no_size = true;
}

void ReadCap(const Match& match, ProcessParser& parser) {
  ReadRefusal(match, parser);
  parser.Continue(kRmm, match).blames_cap = true;
}

constexpr auto kRules = std::to_array<Rule>({
    {"bad_alloc: out_of_memory", "",
     [](const Match& match, ProcessParser& parser) {
       const bool is_nested = match.normalized_before.ends_with("):std::");
       if (!is_nested) parser.Begin(kRmm, match).names_no_size = true;
     }},
    {"bad_alloc: CUDA error", "", ReadRefusal},
    {"CUDA error (failed to allocate", "{size}", ReadRefusal},
    // This is also said when the device is full, so it does not show a cap by itself.
    {"Maximum pool size exceeded", R"((?:\(failed to allocate {size})?)", ReadRefusal},
    {"Maximum allocation size exceeded", R"((?:\(failed to allocate {size})?)", ReadRefusal},
    {"Exceeded memory limit (failed to allocate", "{size}", ReadCap},
    {"Not enough room to grow, current/max/try size =", "{size}, {size}",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom& oom = parser.Continue(kRmm, match);
       oom.reserved = match.Size(0);
       oom.limit = match.Size(1);
       oom.blames_cap = true;
     }},
    {"No room in arena", "", ReadCap},
    {"Exceeded memory limit", R"((?:(\d+); Allocated bytes (\d+); Requested bytes {last})?)",
     [](const Match& match, ProcessParser& parser) {
       ParsedOom* oom = parser.Current(kRmm, match);
       if (oom == nullptr) return;
       oom->blames_cap = true;
       oom->limit = match.Size(0);
       oom->reserved = match.Size(1);
       if (match.Has(2)) oom->request = match.Request(2);
     }},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::rmm
