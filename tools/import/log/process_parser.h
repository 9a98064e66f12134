#ifndef VRAMTRACE_TOOLS_IMPORT_LOG_PROCESS_PARSER_H_
#define VRAMTRACE_TOOLS_IMPORT_LOG_PROCESS_PARSER_H_

#include <any>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "tools/import/log/parsed_oom.h"
#include "tools/import/log/rule.h"
#include "tools/model/failure.h"
#include "tools/model/log_facts.h"

namespace vramtrace::logs {

// Of all the dumps that are open at once. A longer dump is judged by its totals.
inline constexpr size_t kMaxChunks = 200'000;

// Gathers what all of a log's processes say, in bounded memory.
class Aggregator {
 public:
  LogFacts facts;
  // The first fatal failure, else the first that may be, else the last.
  std::optional<ParsedOom> lead;
  FailureCounts counts;
  size_t open_chunks = 0;
  size_t open_operations = 0;

  void Add(ParsedOom oom);
  void Add(Fallback fallback);
  void Add(OtherError error);
  // Whether an error of this kind would replace the one so far.
  bool Wants(OtherError::Kind kind) const;
  // An error after which the job went on gives way to a later one.
  bool awaits_steps() const { return facts.error && steps_after_error_ < kProgressLinesToSurvive; }
  void AddStep() { steps_after_error_ += awaits_steps() ? 1 : 0; }
  DeviceFacts& device(std::optional<int> ordinal) { return facts.devices[ordinal.value_or(0)]; }

 private:
  uint64_t& CountOf(const ParsedOom& oom);

  int steps_after_error_ = 0;
  std::optional<std::tuple<Bytes, Bytes, Bytes, std::string>> last_;
};

// One process of a log. Rules build its failures a field at a time, so that one that is cut at
// either end, or has other lines inside it, still gives what is left.
class ProcessParser {
 public:
  ProcessParser(Label label, Aggregator& aggregator)
      : label_(std::move(label)), aggregator_(aggregator) {}

  ParsedOom& Begin(const LogSource& source, const Match& match);
  // The library's failure, if one is under way here.
  ParsedOom* Current(const LogSource& source, const Match& match);
  ParsedOom& Continue(const LogSource& source, const Match& match);
  // Sets a field of the failure under way, or of a new one if that has it already.
  ParsedOom& Set(const LogSource& source, const Match& match, Bytes PrintedSizes::* field,
                 Bytes value);
  // For a message that may only repeat the last failure, of any library, as it travels upwards.
  ParsedOom& Restate(const LogSource& source, const Match& match, bool on_host = false);
  // For a wording that no format knows. Null if it is part of a message that one does know.
  ParsedOom* Loose(const LogSource& source, const Match& match);
  bool IsClaimed(const Match& match);
  // Whether this is near the start of the latest message about memory.
  bool IsInMessage(const Match& match) const;
  // The library did without the request, so its failure that is under way is none.
  void Absorb(const LogSource& source, const Match& match);
  // The message only sounds like a failed allocation.
  void Dismiss(const Match& match);
  // The last failure, however long ago, unless the job has gone on since.
  ParsedOom* Last();
  void MarkIfRaised(const Match& match);

  void AddChunk(ParsedOom& oom, Chunk chunk, std::string_view operation);
  void NoteProgress(const Match& match);
  void NoteRecovery(const Match& match);
  void NoteTraceback(const Match& match);
  void NoteFrame(const Match& match);
  bool IsInTraceback(const Match& match) const { return match.offset < traceback_until_; }
  void NoteException(const Match& match);
  bool IsInException(const Match& match) const;
  void Finish();

  Aggregator& aggregator() { return aggregator_; }
  LogFacts& facts() { return aggregator_.facts; }

  // What one format remembers of this process between lines.
  template <typename State>
  State& state() {
    for (std::any& each : states_) {
      if (State* found = std::any_cast<State>(&each)) return *found;
    }
    return states_.emplace_back().emplace<State>();
  }

  std::optional<proto::Frame> user_line;  // In the latest traceback.

 private:
  bool IsInLooseMessage(const Match& match) const;
  void Close();

  Label label_;
  std::deque<std::any> states_;
  Aggregator& aggregator_;
  std::optional<ParsedOom> open_;
  uint64_t open_until_ = 0;
  std::optional<uint64_t> message_start_;
  std::optional<uint64_t> exception_start_;
  uint64_t traceback_until_ = 0;
  bool awaits_exception_ = false;
  uint64_t exception_until_ = 0;
  bool exception_had_traceback_ = false;
  uint64_t recovery_until_ = 0;
  uint64_t step_line_ = 0;
  uint64_t step_until_ = 0;
};

}  // namespace vramtrace::logs

#endif  // VRAMTRACE_TOOLS_IMPORT_LOG_PROCESS_PARSER_H_
