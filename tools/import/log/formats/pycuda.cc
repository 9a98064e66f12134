// PyCUDA names the driver's call.

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::pycuda {
namespace {

constexpr LogSource kPyCuda = {"PyCUDA"};

constexpr std::string_view kFailed = R"(\w{0,12}? failed: out of memory)";

constexpr auto kRules = std::to_array<Rule>({
    {"cuMemAlloc", kFailed, ReadSizeless<kPyCuda>},
    {"cuCtxCreate", kFailed, ReadSizeless<kPyCuda>},
    {"cuModuleLoad", kFailed, ReadSizeless<kPyCuda>},
    {"cuArray", kFailed, ReadSizeless<kPyCuda>},
    {"cuMemHost", kFailed, ReadSizeless<kPyCuda, true>},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::pycuda
