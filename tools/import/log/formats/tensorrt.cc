#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::tensorrt {
namespace {

constexpr LogSource kTensorRt = {
    .name = "TensorRT",
    .to_need_less = {"tensorrt_need_less",
                     "lower the optimization profile's largest shapes, or the builder's workspace "
                     "with set_memory_pool_limit"}};

void ReadRefusal(const Match& match, ProcessParser& parser) {
  ParsedOom& oom = parser.Continue(kTensorRt, match);
  oom.names_no_size = true;
  if (match.Has(0)) oom.request = match.Request(0);
}

constexpr auto kRules = std::to_array<Rule>({
    {"Cuda Runtime (out of memory)", "", ReadRefusal},
    {"Error Code 2: OutOfMemory", R"((?:\(Requested size was {size})?)", ReadRefusal},
    {"Requested amount of GPU memory (", "{size}", ReadRefusal},
    // The builder tries each way to run a layer, and passes over those that do not fit.
    {"Skipping tactic", R"(\w+? due to (?:insuff?icient memory|oom))", ReadFallback<kTensorRt>},
    {"Tactic Device request:", "", ReadFallback<kTensorRt>},
    {"Some tactics do not have sufficient workspace", "", ReadFallback<kTensorRt>},
    {"Could not find any implementation for node", "", ReadSuspect},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::tensorrt
