// The compiler of kernels, which torch.compile uses.

#include "tools/import/log/formats/formats.h"

namespace vramtrace::logs::triton_kernel {
namespace {

constexpr LogSource kKernel = {
    .name = "Triton",
    .to_need_less = {
        "triton_smaller_blocks",
        "lower the kernel's block sizes or num_stages; a smaller batch will not help"}};

void ReadOutOfResources(const Match& match, ProcessParser& parser) {
  parser.Dismiss(match);
  // Autotuning reports each choice that it gives up.
  if (!parser.IsInException(match) && !match.normalized_before.ends_with("outofresources:")) return;
  parser.aggregator().Add(
      {OtherError::Kind::kKernelTooLarge, match.Quote(), parser.user_line, &kKernel});
}

constexpr auto kRules = std::to_array<Rule>({
    {"out of resource:", R"(.{0,150}?Required:\d+,? Hardware limit)", ReadOutOfResources},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::triton_kernel
