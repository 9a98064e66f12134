#include "absl/strings/str_cat.h"
#include "tools/cli/commands.h"
#include "tools/cli/quantities.h"
#include "tools/cli/subject.h"
#include "tools/replay/what_if.h"
#include "tools/render/what_if_text.h"

namespace vramtrace {

int ReplayCommand(const ReplayOptions& options) {
  WhatIfQuery query{options.alloc_conf, std::nullopt};
  if (options.capacity) {
    const absl::StatusOr<uint64_t> capacity = ParseSize(*options.capacity);
    if (!capacity.ok()) return UsageError(absl::StrCat("--capacity: ", capacity.status().message()));
    if (*capacity < kMiB) return UsageError("--capacity needs a unit, as in 24G");
    query.capacity = *capacity;
  }
  const std::optional<SelectedTrace> subject = SelectTrace(options.input);
  if (!subject) return kExitBadInput;
  const absl::StatusOr<WhatIf> answer = Answer(*subject->trace, subject->measures, query);
  if (!answer.ok()) {
    return UsageError(
        absl::StrCat(absl::IsInvalidArgument(answer.status()) ? "--alloc-conf" : options.input,
                     ": ", answer.status().message()));
  }
  return Print(options.json ? RenderJson(*answer) : RenderText(*answer));
}

}  // namespace vramtrace
