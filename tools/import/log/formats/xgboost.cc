#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::xgboost {
namespace {

constexpr LogSource kXgboost = {
    .name = "XGBoost",
    .to_need_less = {"xgboost_need_less",
                     "build a QuantileDMatrix, lower max_bin or max_depth, or keep the data in RAM "
                     "with ExtMemQuantileDMatrix"}};

// This follows the error of whichever allocator it uses. A repr leaves an `n` of each line's end.
void ReadFigures(const Match& match, ProcessParser& parser) {
  ParsedOom& oom = parser.Restate(kXgboost, match);
  oom.source = &kXgboost;
  oom.pool.reset();
  oom.free = match.Size(0);
  oom.request = match.Request(match.Has(1) ? 1 : 2);
}

constexpr auto kRules = std::to_array<Rule>({
    {"- Free memory:", R"(([\d.]+(?:[kmgt]?b)?) n?- Requested memory: (?:{size}|{count}))",
     ReadFigures},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::xgboost
