#ifndef VRAMTRACE_TOOLS_RENDER_TEXT_H_
#define VRAMTRACE_TOOLS_RENDER_TEXT_H_

#include <optional>
#include <span>

#include "tools/model/diagnosis.h"
#include "tools/render/lines.h"

namespace vramtrace {

// The whole answer, on one screen.
struct AnswerText {
  Lines verdict;
  Lines details;  // The report's charts stand for these.

  Lines Whole() const;
};
// `processes` has the most relevant first, and at least one.
AnswerText RenderText(std::span<const Diagnosis> processes,
                      const std::optional<Ranks>& ranks = std::nullopt);
inline AnswerText RenderText(const Answer& answer) {
  return RenderText(answer.processes, answer.ranks);
}

// One line with the peak, and one for each note.
Lines RenderBrief(std::span<const Diagnosis> processes);

// What has just gone wrong in one process of a running job.
Lines RenderLiveReport(const Diagnosis& process);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_TEXT_H_
