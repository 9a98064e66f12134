#ifndef VRAMTRACE_TOOLS_RENDER_FORMAT_H_
#define VRAMTRACE_TOOLS_RENDER_FORMAT_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tools/model/diagnosis.h"

// Wording that the text and the JSON share.
namespace vramtrace {

std::string_view NameOf(CauseKind kind);
std::string_view NameOf(Outcome outcome);
std::string_view NameOf(Coverage coverage);
std::string_view NameOf(Category category);
std::string WordsFor(Category category);
// Follows "unchecked because".
std::string WordsFor(UnverifiedReason unverified);

// Whether it is worth saying that no allocator setting helps.
bool HasShortfall(const Diagnosis& diagnosis);

// "512 MiB", "5.93 GiB": three significant figures at least.
std::string FormatBytes(uint64_t bytes);
std::string FormatTime(int64_t time_us);
// "1 block", "2 blocks".
std::string Counted(uint64_t count, std::string_view noun);

// Valid UTF-8 with no character that could steer a terminal or break a line.
std::string Printable(std::string_view text);
// Any line may hold the job's own text, so every answer passes through here.
std::string JoinLines(const std::vector<std::string>& lines);

// One sentence for each thing that the trace does not show.
std::vector<std::string> Notes(const Diagnosis& diagnosis);

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_RENDER_FORMAT_H_
