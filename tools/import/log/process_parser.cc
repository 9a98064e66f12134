#include "tools/import/log/process_parser.h"

namespace vramtrace::logs {
namespace {

// In the log's characters.
constexpr uint64_t kBetweenFields = 4000;
constexpr uint64_t kBetweenFrames = 4000;
constexpr uint64_t kExceptionLength = 800;
constexpr uint64_t kLineLength = 200;

constexpr size_t kMaxOperations = 10'000;

// Lower leads.
std::pair<int, uint64_t> Precedence(const Report& report) {
  if (report.is_retry) return {3, report.line_number};
  if (report.went_on()) return {2, ~report.line_number};
  return {report.was_raised ? 0 : 1, report.line_number};
}

// A title or a wrapper's message often repeats the start of a failure without its figures.
bool IsExcerptOf(const Report& part, const Report& whole) {
  if (part.live || part.blames_cap || !whole.live || part.on_host != whole.on_host ||
      part.went_on() || whole.went_on() || part.is_retry) {
    return false;
  }
  return part.request ? Agrees(*part.request, whole.request.value_or(0)) : !part.has_traceback;
}

}  // namespace

void Tally::Add(Report report) {
  open_chunks -= report.chunks.size();
  open_operations -= report.operations.size();
  std::optional<Report>& lead = findings.lead;
  if (lead && (IsExcerptOf(*lead, report) || IsExcerptOf(report, *lead))) {
    --CountOf(*lead);
    if (report.live) std::swap(*lead, report);
    lead->was_raised |= report.was_raised;
    ++CountOf(*lead);
    return;
  }
  const auto figures = [](const Report& each) {
    return std::tuple(each.request, each.free, each.live, each.label.text);
  };
  // Notebooks and launchers print a failure twice.
  const bool is_repeat = last_ == figures(report);
  last_ = figures(report);
  const bool leads = !lead || Precedence(report) < Precedence(*lead);
  if (!report.is_retry && (!is_repeat || leads)) ++CountOf(report);
  if (leads) {
    lead = std::move(report);
  } else if (!lead->user_line && figures(*lead) == figures(report)) {
    lead->user_line = report.user_line;
  }
}

void Tally::Add(OtherError error) {
  const bool is_outlived =
      steps_after_error_ == kStepsOfGoingOn && error.kind != OtherError::Kind::kMention;
  if (findings.error && error.kind <= findings.error->kind && !is_outlived) return;
  findings.error = std::move(error);
  steps_after_error_ = 0;
}

uint64_t& Tally::CountOf(const Report& report) {
  const Outcome outcome = report.outcome();
  return outcome == Outcome::kFatal      ? findings.counts.fatal
         : outcome == Outcome::kSurvived ? findings.counts.survived
                                         : findings.counts.unknown;
}

Report& Speaker::Begin(const Library& library, const Match& match) {
  Close();
  Report& report = open_.emplace(Report{.library = &library,
                                        .pool = library.pool,
                                        .quote = match.Quote(),
                                        .label = label_,
                                        .line_number = match.line_number});
  open_until_ = match.offset + kBetweenFields;
  MarkIfRaised(match);
  report.was_caught = !report.has_traceback && match.offset < recovery_until_;
  return report;
}

Report* Speaker::Current(const Library& library, const Match& match) {
  if (!open_ || open_->library != &library || match.offset >= open_until_) return nullptr;
  open_until_ = match.offset + kBetweenFields;
  open_->steps_after = 0;
  return &*open_;
}

Report& Speaker::Continue(const Library& library, const Match& match) {
  Report* report = Current(library, match);
  return report != nullptr ? *report : Begin(library, match);
}

Report& Speaker::Set(const Library& library, const Match& match, Bytes Report::*field,
                     Bytes value) {
  const bool is_repeat = open_ && (*open_).*field;
  Report& report = is_repeat ? Begin(library, match) : Continue(library, match);
  report.*field = value;
  return report;
}

Report& Speaker::Restate(const Library& library, const Match& match, bool on_host) {
  Report* report = Last();
  if (report == nullptr || report->on_host != on_host || match.offset >= open_until_) {
    report = &Begin(library, match);
    report->on_host = on_host;
    report->names_no_size = true;
  }
  MarkIfRaised(match);
  return *report;
}

Report* Speaker::Last() { return open_ && !open_->went_on() ? &*open_ : nullptr; }

void Speaker::MarkIfRaised(const Match& match) {
  if (!open_ || !IsInException(match)) return;
  open_->was_raised = true;
  open_->is_retry = false;
  open_->has_traceback |= exception_had_traceback_;
  if (!open_->user_line) open_->user_line = user_line;
}

void Speaker::AddChunk(Report& report, Chunk chunk, std::string_view operation) {
  if (tally_.open_chunks == kMaxChunks) return;
  ++tally_.open_chunks;
  auto known = report.operations.find(operation);
  if (known == report.operations.end() && !operation.empty() &&
      tally_.open_operations < kMaxOperations) {
    ++tally_.open_operations;
    known = report.operations.emplace(operation, report.operations.size() + 1).first;
  }
  if (known != report.operations.end()) chunk.operation = known->second;
  chunk.starts_region = std::exchange(region_starts, false);
  report.chunks.push_back(chunk);
}

void Speaker::NoteProgress(const Match& match) {
  if (IsInTraceback(match) || (match.line_number == step_line_ && match.offset < step_until_)) {
    return;
  }
  step_line_ = match.line_number;
  step_until_ = match.offset + kLineLength;
  tally_.AddStep();
  if (open_ && !open_->went_on()) ++open_->steps_after;
}

// The words may stand before the message or after it.
void Speaker::NoteRecovery(const Match& match) {
  if (IsInTraceback(match)) return;
  const bool follows = open_ && match.offset + kBetweenFields < open_until_ + kExceptionLength;
  if (follows && !open_->has_traceback && !open_->was_caught) {
    open_->was_caught = true;
  } else if (!follows) {
    recovery_until_ = match.offset + kLineLength / 2;
  }
}

void Speaker::NoteTraceback(const Match& match) {
  awaits_exception_ = true;
  traceback_until_ = match.offset + kBetweenFrames;
}

void Speaker::NoteFrame(const Match& match) {
  // TensorFlow prints the operation's own stack inside its message.
  if (!awaits_exception_ && IsInException(match)) {
    exception_until_ = match.offset + kExceptionLength;
  } else {
    traceback_until_ = match.offset + kBetweenFrames;
  }
}

void Speaker::NoteException(const Match& match) {
  // One message may name several exceptions.
  if (IsInTraceback(match) || !IsInException(match))
    exception_had_traceback_ = IsInTraceback(match);
  if (!exception_had_traceback_) user_line.reset();
  traceback_until_ = 0;
  awaits_exception_ = false;
  exception_until_ = match.offset + kExceptionLength;
}

bool Speaker::IsInException(const Match& match) const { return match.offset < exception_until_; }

void Speaker::Finish() {
  Close();
  tally_.findings.ends_in_traceback |= awaits_exception_;
}

void Speaker::Close() {
  if (open_) tally_.Add(*std::move(open_));
  open_.reset();
}

}  // namespace vramtrace::logs
