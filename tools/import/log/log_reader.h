#ifndef VRAMTRACE_TOOLS_IMPORT_LOG_LOG_READER_H_
#define VRAMTRACE_TOOLS_IMPORT_LOG_LOG_READER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "tools/import/log/lines.h"
#include "tools/import/log/matcher.h"
#include "tools/model/diagnosis.h"

namespace vramtrace::logs {

// Reads a job's logs, of any length, in bounded memory. Lines are sorted by the process that said
// them, so that ranks may interleave.
class LogReader {
 public:
  absl::Status Read(InputFile& file);
  Analysis Finish() &&;

 private:
  struct Process {
    ProcessParser parser;
    Window window = {};
  };

  void Add(Piece piece);
  void StartLine(std::string_view& text);
  void Append(std::string_view text, bool ends_line);
  void FinishProcesses();

  Aggregator aggregator_;
  Matcher matcher_;
  std::map<std::string, Process> processes_;
  Process* current_ = nullptr;
  uint64_t line_number_ = 0;
  size_t line_length_ = 0;
  bool has_numbered_lines_ = false;
  bool times_precede_labels_ = false;  // Then they were added later, to every line.
};

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_IMPORT_LOG_LOG_READER_H_
