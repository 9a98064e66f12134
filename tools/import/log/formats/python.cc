// Tracebacks, other errors, and signs that a job went on.

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "tools/import/log/formats/formats.h"
#include "tools/model/code_kind.h"
#include "trace_format/secrets.h"

namespace vramtrace::logs::python {
namespace {

constexpr size_t kNone = std::string_view::npos;

struct TracebackState {
  bool expects_first_frame = false;
};

void ReadStart(const Match& match, ProcessParser& parser) {
  parser.NoteTraceback(match);
  parser.state<TracebackState>().expects_first_frame = true;
  parser.user_line.reset();
}

bool IsUsers(const std::string& path) {
  static const RE2 windows_library(R"((?i)^\w:.*/lib/)", RE2::Latin1);
  return KindOfCode(path) == CodeKind::kUser && !path.ends_with(".pyx") &&
         !RE2::PartialMatch(path, windows_library);
}

void AddFrame(const std::string& path, const Match& match, ProcessParser& parser) {
  const bool is_first = std::exchange(parser.state<TracebackState>().expects_first_frame, false);
  parser.NoteFrame(match);
  LogFacts& facts = parser.facts();
  facts.is_notebook |= path.starts_with("<ipython-input") || path.find("ipykernel") != kNone;
  if (path.starts_with('/') && facts.system == LogFacts::kUnknown) facts.system = LogFacts::kPosix;
  if (!IsUsers(path)) return;
  if (is_first && facts.script.empty() && path.ends_with(".py")) facts.script = path;
  proto::Frame& frame = parser.user_line.emplace();
  frame.set_file(path);
  frame.set_line(match.Size(0).value_or(0));
}

// Such as StopIteration or OutOfResources, known only by its place after a frame and its source.
void ReadOddlyNamedException(const Match& match, ProcessParser& parser) {
  static const RE2 last_line(
      R"(^.*\n[^\n"]*\n(?:[~^ ]+\n)?(((?:[a-z_0-9]+\.)*[A-Z][a-z]+[A-Z]\w+)(?:: .{1,160}|\n)))",
      RE2::Latin1);
  std::string quote;
  std::string name;
  if (!parser.IsInTraceback(match) || !RE2::PartialMatch(match.rest, last_line, &quote, &name) ||
      name.ends_with("Error") || name.ends_with("Exception")) {
    return;
  }
  absl::StripTrailingAsciiWhitespace(&quote);
  parser.NoteException(match);
  parser.aggregator().Add(
      {OtherError::Kind::kException, HideSecretsInText(quote), parser.user_line});
}

// `File "PATH", line N`, or IPython's `Cell In[N], line N`.
void ReadFrame(const Match& match, ProcessParser& parser) {
  static const RE2 cell(R"(in\[(\d+)\]$)");
  std::string before(match.before);
  std::erase(before, '\n');
  if (before.ends_with('"')) {
    before.pop_back();
    const size_t quote = before.rfind('"');
    const std::string path = PortablePath(std::string_view(before).substr(quote + 1));
    // HDF5 prints its C stack in the same form.
    const bool is_python = path.ends_with(".py") || path.ends_with('>');
    if (quote == kNone || !is_python) return;
    if (path.size() > 2 && path.substr(1, 2) == ":/") parser.facts().system = LogFacts::kWindows;
    AddFrame(path, match, parser);
    ReadOddlyNamedException(match, parser);
  } else if (const std::string_view number = match.Behind(cell); !number.empty()) {
    AddFrame(absl::StrCat("<ipython-input-", std::string(number), ">"), match, parser);
  }
}

bool IsSecondary(std::string_view name) {
  return std::ranges::any_of(
      std::array{"ChildFailed", "CalledProcess", "ProcessExited", "ProcessRaised", "Signal"},
      [name](std::string_view wrapper) { return name.ends_with(wrapper); });
}

// Whether the log ends in a message that could have gone on to be an OOM's.
bool MayBeCutOom(std::string_view name, std::string_view rest) {
  if (rest.size() == kReach || rest.find('\n') != kNone) return false;
  if (rest.find(':') == kNone) return name.ends_with("Runtime");
  std::string_view message = rest.substr(rest.find(':') + 1);
  message.remove_prefix(std::min(message.size(), message.find_first_not_of(' ')));
  return name == "ONNXRuntime" || message.starts_with("[enforce fail") ||
         message.starts_with("Free memory on") ||
         std::ranges::any_of(
             std::array{"CUDA out of memory", "HIP out of memory", "CUDA error: out of memory",
                        "CUDA error: CUBLAS_STATUS_ALLOC", "cuDNN error: CUDNN_STATUS_ALLOC",
                        "RESOURCE_EXHAUSTED", "No available memory for the cache blocks",
                        "Free memory on", "[enforce fail"},
             [message](std::string_view opening) { return opening.starts_with(message); });
}

// Whether a message is about an amount of memory, and not about an access to it or its layout.
bool SpeaksOfMemory(std::string message) {
  static const RE2 other_senses(
      "(?i)memory ?(?:access|address|format|location|layout|leak|view|[_-])|[_-]memory|"
      "(?:shared?|pin|in) ?memory",
      RE2::Latin1);
  static const RE2 amount(R"((?i:memory|\bm?alloc)|\bV?RAM\b|\bOOM)", RE2::Latin1);
  RE2::GlobalReplace(&message, other_senses, "");
  return RE2::PartialMatch(message, amount);
}

OtherError::Kind KindOf(std::string_view name, const Match& match, bool ends_traceback) {
  using Kind = OtherError::Kind;
  if (name.ends_with("Memory") || name.ends_with("ResourceExhausted") ||
      MayBeCutOom(name, match.rest)) {
    return Kind::kUnknownOom;
  }
  constexpr size_t kLongestMessage = 300;
  if (!name.ends_with("Attribute") && !name.ends_with("Type") && !name.ends_with("Key") &&
      SpeaksOfMemory(match.LineAfter().substr(0, kLongestMessage))) {
    return Kind::kUnknownOom;
  }
  if (IsSecondary(name)) return Kind::kSecondary;
  return ends_traceback ? Kind::kException : Kind::kMessage;
}

// The anchor is the end of a class's name, if it is spelled as one.
void ReadException(const Match& match, ProcessParser& parser) {
  size_t start = match.before.size();
  const auto is_in_name = [](char c) { return absl::ascii_isalnum(c) || c == '.' || c == '_'; };
  while (start != 0 && is_in_name(match.before[start - 1])) --start;
  const std::string_view name = match.before.substr(start);
  const bool ends_traceback = parser.IsInTraceback(match);
  const bool is_class = match.rest.size() > 1 && absl::ascii_isupper(match.rest[0]) &&
                        !absl::ascii_isupper(match.rest[1]);
  // A line may be wrapped just before "Error".
  const bool is_bare = name.empty() && !(match.before.ends_with('\n') && match.before.size() > 1 &&
                                         absl::ascii_isalpha(match.before.end()[-2]));
  if (!is_class || (is_bare && !ends_traceback) ||
      match.normalized_before.ends_with("except" + absl::AsciiStrToLower(std::string(name)))) {
    return;
  }
  parser.NoteException(match);
  Match message = match;
  message.before = name;
  parser.aggregator().Add({KindOf(name, match, ends_traceback), message.Quote(), parser.user_line});
}

// One with no message has a line to itself.
void ReadBareException(const Match& match, ProcessParser& parser) {
  const std::string_view word = match.rest.substr(0, match.rest.find('\n'));
  const std::string_view line = match.before.substr(match.before.rfind('\n') + 1);
  if (parser.IsInTraceback(match) && (word == "Error" || word == "Interrupt") &&
      line.find(' ') == kNone) {
    ReadException(match, parser);
  }
}

void ReadCrash(const Match& match, ProcessParser& parser) {
  parser.NoteException(match);
  parser.aggregator().Add({OtherError::Kind::kMessage, match.Quote()});
}

void ReadProgress(const Match& match, ProcessParser& parser) { parser.NoteProgress(match); }
void ReadRecovery(const Match& match, ProcessParser& parser) { parser.NoteRecovery(match); }

void ReadCounter(const Match& match, ProcessParser& parser) {
  static const RE2 counter(R"(^[A-Za-z]+['"]?[ :=\[]+\d)", RE2::Latin1);
  if ((parser.Last() != nullptr || parser.aggregator().awaits_steps()) &&
      RE2::PartialMatch(match.rest, counter)) {
    parser.NoteProgress(match);
  }
}

constexpr auto kRules = std::to_array<Rule>({
    {"Traceback (most recent call last)", "", ReadStart},
    {", line", "{count}", ReadFrame},
    {"<ipython-input-", "",
     [](const Match&, ProcessParser& parser) { parser.facts().is_notebook = true; }},
    {"site-packages", "",
     [](const Match& match, ProcessParser& parser) {
       if (match.before.ends_with('\\')) parser.facts().system = LogFacts::kWindows;
     }},
    {"Error:", "", ReadException},
    {"Error (see above for traceback):", "", ReadException},
    {"Error]:", "", ReadException},
    {"Exception:", "", ReadException},
    {"Error", "", ReadBareException},
    {"Interrupt", "", ReadBareException},
    {"what():", "", ReadCrash},
    {"Segmentation fault", "", ReadCrash},
    {"DUE TO TIME LIMIT", "", ReadCrash},

    {"it/s", "", ReadProgress},
    {"s/it", "", ReadProgress},
    {"loss", "", ReadCounter},
    {"epoch", "", ReadCounter},
    {"step", "", ReadCounter},
    {"iter", "", ReadCounter},
    {"skipping", "", ReadRecovery},
    {"retrying", "", ReadRecovery},
    {"caught while", "", ReadRecovery},
    {"attempting to recover", "", ReadRecovery},
    {"falling back", "", ReadRecovery},
});

}  // namespace

Rules AllRules() { return kRules; }

}  // namespace vramtrace::logs::python
