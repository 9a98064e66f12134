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
std::pair<int, uint64_t> Precedence(const ParsedOom& oom) {
  if (oom.is_loose) return {oom.was_raised ? 2 : 5, oom.line_number};
  if (oom.is_retry) return {4, oom.line_number};
  if (oom.went_on()) return {3, ~oom.line_number};
  return {oom.was_raised ? 0 : 1, oom.line_number};
}

// A title or a wrapper's message often repeats the start of a failure without its figures.
bool IsExcerptOf(const ParsedOom& part, const ParsedOom& whole) {
  if (part.live || part.blames_cap || !whole.live || part.on_host != whole.on_host ||
      part.went_on() || whole.went_on() || part.is_retry) {
    return false;
  }
  return part.request ? Agrees(*part.request, whole.request.value_or(0)) : !part.has_traceback;
}

}  // namespace

void Aggregator::Add(ParsedOom oom) {
  open_chunks -= oom.dump.chunks.size();
  open_operations -= oom.dump.operations.size();

  if (oom.is_loose && oom.went_on()) return Add(Fallback{std::move(oom.quote)});
  // A loose wording is often another's echo, so it counts only while it leads.
  if (oom.is_loose && lead && Precedence(*lead) <= Precedence(oom)) return;
  if (lead && lead->is_loose && Precedence(oom) < Precedence(*lead)) {
    --CountOf(*lead);
    lead.reset();
  }
  if (lead && !oom.is_loose && (IsExcerptOf(*lead, oom) || IsExcerptOf(oom, *lead))) {
    ParsedOom& kept = *lead;
    --CountOf(kept);
    if (oom.live) std::swap(kept, oom);
    kept.was_raised |= oom.was_raised;
    ++CountOf(kept);
    return;
  }
  const auto stats = [](const ParsedOom& each) {
    return std::tuple(each.request, each.free, each.live, each.label.text);
  };
  // Notebooks and launchers print a failure twice.
  const bool is_repeat = last_ == stats(oom);
  last_ = stats(oom);
  const bool leads = !lead || Precedence(oom) < Precedence(*lead);
  if (!oom.is_retry && (!is_repeat || leads)) ++CountOf(oom);
  if (leads) {
    lead = std::move(oom);
  } else if (lead && !lead->user_line && stats(*lead) == stats(oom)) {
    lead->user_line = oom.user_line;
  }
}

void Aggregator::Add(Fallback fallback) {
  ++counts.absorbed;
  if (!facts.fallback) facts.fallback = std::move(fallback);
}

bool Aggregator::Wants(OtherError::Kind kind) const {
  const bool is_outlived =
      steps_after_error_ == kProgressLinesToSurvive && kind != OtherError::Kind::kMention;
  return !facts.error || kind > facts.error->kind || is_outlived;
}

void Aggregator::Add(OtherError error) {
  if (!Wants(error.kind)) return;
  facts.error = std::move(error);
  steps_after_error_ = 0;
}

uint64_t& Aggregator::CountOf(const ParsedOom& oom) {
  const Outcome outcome = oom.outcome();
  return outcome == Outcome::kFatal      ? counts.fatal
         : outcome == Outcome::kSurvived ? counts.survived
                                         : counts.unknown;
}

ParsedOom& ProcessParser::Begin(const LogSource& source, const Match& match) {
  if (IsInLooseMessage(match)) open_.reset();
  Close();
  message_start_ = match.offset;
  ParsedOom& oom = open_.emplace();
  oom.source = &source;
  oom.pool = source.pool;
  oom.quote = match.Quote();
  oom.label = label_;
  oom.line_number = match.line_number;
  open_until_ = match.offset + kBetweenFields;
  MarkIfRaised(match);
  oom.was_caught = !oom.has_traceback && match.offset < recovery_until_;
  return oom;
}

ParsedOom* ProcessParser::Current(const LogSource& source, const Match& match) {
  if (!open_ || open_->source != &source || match.offset >= open_until_) return nullptr;
  open_until_ = match.offset + kBetweenFields;
  open_->steps_after = 0;
  return &*open_;
}

ParsedOom& ProcessParser::Continue(const LogSource& source, const Match& match) {
  ParsedOom* oom = Current(source, match);
  return oom != nullptr ? *oom : Begin(source, match);
}

ParsedOom& ProcessParser::Set(const LogSource& source, const Match& match,
                              Bytes PrintedSizes::* field, Bytes value) {
  const bool is_repeat = open_ && (*open_).*field;
  ParsedOom& oom = is_repeat ? Begin(source, match) : Continue(source, match);
  oom.*field = value;
  return oom;
}

ParsedOom& ProcessParser::Restate(const LogSource& source, const Match& match, bool on_host) {
  ParsedOom* oom = Last();
  if (oom != nullptr && IsInLooseMessage(match)) {
    oom->source = &source;
    oom->is_loose = false;
    oom->on_host |= on_host;
  } else if (oom == nullptr || oom->is_loose || oom->on_host != on_host ||
             match.offset >= open_until_) {
    oom = &Begin(source, match);
    oom->on_host = on_host;
    oom->names_no_size = true;
  }
  MarkIfRaised(match);
  return *oom;
}

ParsedOom* ProcessParser::Loose(const LogSource& source, const Match& match) {
  if (open_ && IsInLooseMessage(match)) return &*open_;
  if (IsClaimed(match)) return nullptr;
  ParsedOom& oom = Begin(source, match);
  oom.is_loose = oom.names_no_size = true;
  return &oom;
}

bool ProcessParser::IsClaimed(const Match& match) {
  const bool is_raised_since = IsInException(match) && exception_start_ > message_start_;
  if (const ParsedOom* last = Last())
    return !last->is_loose && !(last->is_retry && is_raised_since);
  return IsInMessage(match) && !is_raised_since;
}

bool ProcessParser::IsInMessage(const Match& match) const {
  return message_start_ && match.offset < *message_start_ + kExceptionLength;
}

bool ProcessParser::IsInLooseMessage(const Match& match) const {
  return open_ && open_->is_loose && IsInMessage(match);
}

void ProcessParser::Absorb(const LogSource& source, const Match& match) {
  if (open_ && !open_->has_traceback && (open_->source == &source || IsInLooseMessage(match))) {
    open_.reset();
  }
  message_start_ = match.offset;
  aggregator_.Add(Fallback{match.Quote(), &source});
}

void ProcessParser::Dismiss(const Match& match) {
  if (IsInLooseMessage(match)) open_.reset();
  message_start_ = match.offset;
}

ParsedOom* ProcessParser::Last() { return open_ && !open_->went_on() ? &*open_ : nullptr; }

void ProcessParser::MarkIfRaised(const Match& match) {
  if (!open_ || !IsInException(match)) return;
  open_->was_raised = true;
  open_->is_retry = false;
  open_->has_traceback |= exception_had_traceback_;
  if (!open_->user_line) open_->user_line = user_line;
}

void ProcessParser::AddChunk(ParsedOom& oom, Chunk chunk, std::string_view operation) {
  if (aggregator_.open_chunks == kMaxChunks) return;
  ++aggregator_.open_chunks;
  auto known = oom.dump.operations.find(operation);
  if (known == oom.dump.operations.end() && !operation.empty() &&
      aggregator_.open_operations < kMaxOperations) {
    ++aggregator_.open_operations;
    known = oom.dump.operations.emplace(operation, oom.dump.operations.size() + 1).first;
  }
  if (known != oom.dump.operations.end()) chunk.operation = known->second;

  oom.dump.chunks.push_back(chunk);
}

void ProcessParser::NoteProgress(const Match& match) {
  if (IsInTraceback(match) || (match.line_number == step_line_ && match.offset < step_until_)) {
    return;
  }
  step_line_ = match.line_number;
  step_until_ = match.offset + kLineLength;
  aggregator_.AddStep();
  if (open_ && !open_->went_on()) ++open_->steps_after;
}

// The words may stand before the message or after it.
void ProcessParser::NoteRecovery(const Match& match) {
  if (IsInTraceback(match)) return;
  const bool follows = open_ && match.offset + kBetweenFields < open_until_ + kExceptionLength;
  if (follows && !open_->has_traceback && !open_->was_caught) {
    open_->was_caught = true;
  } else if (!follows) {
    recovery_until_ = match.offset + kLineLength / 2;
  }
}

void ProcessParser::NoteTraceback(const Match& match) {
  awaits_exception_ = true;
  traceback_until_ = match.offset + kBetweenFrames;
}

void ProcessParser::NoteFrame(const Match& match) {
  // TensorFlow prints the operation's own stack inside its message.
  if (!awaits_exception_ && IsInException(match)) {
    exception_until_ = match.offset + kExceptionLength;
  } else {
    traceback_until_ = match.offset + kBetweenFrames;
  }
}

void ProcessParser::NoteException(const Match& match) {
  // One message may name several exceptions.
  if (IsInTraceback(match) || !IsInException(match))
    exception_had_traceback_ = IsInTraceback(match);
  if (!exception_had_traceback_) user_line.reset();
  traceback_until_ = 0;
  awaits_exception_ = false;
  exception_start_ = match.offset;
  exception_until_ = match.offset + kExceptionLength;
}

bool ProcessParser::IsInException(const Match& match) const {
  return match.offset < exception_until_;
}

void ProcessParser::Finish() {
  Close();
  aggregator_.facts.ends_in_traceback |= awaits_exception_;
}

void ProcessParser::Close() {
  if (open_) aggregator_.Add(*std::move(open_));
  open_.reset();
}

}  // namespace vramtrace::logs
