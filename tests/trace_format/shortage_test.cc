// A writer inside a job: flushed by its caller, beside other threads, on a disk that may refuse it.
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <filesystem>
#include <random>

#include "tests/support/trace_builder.h"
#include "tools/analysis/analyze.h"
#include "tools/diagnose/diagnose.h"
#include "trace_format/read/follower.h"

namespace vramtrace {
namespace {

using FlushNeed = TraceWriter::FlushNeed;

// Lowers one of the process's limits while it lives.
class Limit {
 public:
  Limit(int resource, rlim_t value) : resource_(resource) {
    getrlimit(resource, &before_);
    const rlimit lowered{value, before_.rlim_max};
    setrlimit(resource, &lowered);
  }
  Limit(const Limit&) = delete;
  Limit& operator=(const Limit&) = delete;
  ~Limit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

class Job {
 public:
  explicit Job(uint64_t max_bytes = UINT64_MAX)
      : builder({.max_bytes = max_bytes, .is_inside_job = true}) {}

  // Without a flush, as other threads' events are while one thread is in a file call.
  void Add(uint64_t count) {
    for (; count > 0; --count) {
      if (random() % 200 == 0) stack_ = builder.Stack("job.py", ++stacks);
      const proto::Kind kind = events.size() % 2 == 0 ? proto::ALLOC : proto::FREE;
      events.push_back(builder.Add(kind, events.size() / 2, 1 + random() % kGiB, stack_));
    }
  }

  void Work(uint64_t count) {
    for (; count > 0; --count) {
      Add(1);
      if (writer().flush_need() != FlushNeed::kNone) Flush();
    }
  }

  int Flush() { return writer().Flush(WithoutUnlocking); }
  TraceWriter& writer() { return builder.writer(); }

  TraceBuilder builder;
  std::mt19937_64 random{1};
  std::vector<Event> events;
  uint32_t stacks = 0;

 private:
  StackId stack_ = 0;
};

TEST(Flush, EventsThatComeDuringItsFileCallsAreInTheFileAtOnceAndOnlyOnce) {
  Job job;
  ASSERT_EQ(job.Flush(), 0);
  const auto follower = TraceFollower::Open(job.builder.path()).value();
  std::vector<Event> followed;
  int checks = 0;
  const auto add_and_check = [&] {
    const bool was_saved = job.writer().flush_need() != FlushNeed::kNow;
    job.Add(job.random() % (was_saved ? 3000 : 1));
    follower->ReadNew(
        [&](auto events) { followed.insert(followed.end(), events.begin(), events.end()); });
    if (job.writer().flush_need() == FlushNeed::kNow) return;
    ++checks;
    ASSERT_EQ(job.builder.Open()->end_event(), job.events.size());
    ASSERT_EQ(followed.size(), job.events.size());
  };
  while (job.events.size() < 200'000) {
    add_and_check();
    if (job.writer().flush_need() == FlushNeed::kNone) continue;
    job.writer().Flush([&](const auto& file_calls) {
      add_and_check();
      file_calls();
      add_and_check();
    });
  }
  add_and_check();
  EXPECT_GT(checks, 50);
  EXPECT_EQ(AllEvents(*job.builder.Open()), job.events);
  EXPECT_EQ(followed, job.events);
  EXPECT_EQ(follower->catalog().frames().size(), job.stacks);
}

uint64_t SizeOrZero(const std::string& path) {
  std::error_code is_missing;
  const uint64_t size = std::filesystem::file_size(path, is_missing);
  return is_missing ? 0 : size;
}

TEST(Flush, DropsOldEventsAPieceAtATimeAndTheFilesAlwaysHaveTheNewest) {
  constexpr uint64_t kSmallTrace = 20 * kMiB;
  Job job(kSmallTrace);
  const std::string& path = job.builder.path();
  const auto draft_bytes = [&] { return SizeOrZero(DraftPath(path)); };
  // What the files show at any of these moments is what SIGKILL would leave.
  const auto check = [&] {
    ASSERT_LE(SizeOrZero(path) + draft_bytes() + SizeOrZero(SpoolPathBeside(path)), kSmallTrace);
    if (draft_bytes() == 0 && SizeOrZero(path) > kSmallTrace / 3) return;
    if (job.writer().flush_need() == FlushNeed::kNow) return;
    const auto trace = job.builder.Open();
    ASSERT_EQ(trace->coverage(), Coverage::kStillRunning);
    ASSERT_EQ(trace->end_event(), job.events.size());
    job.Add(job.random() % 20);
  };
  while (draft_bytes() == 0) job.Work(1000);
  const auto old_trace = job.builder.Open();
  int flushes = 0;
  for (uint64_t before = draft_bytes(); before != 0; before = draft_bytes(), ++flushes) {
    while (job.writer().flush_need() == FlushNeed::kNone) job.Add(1);
    job.writer().Flush([&](const auto& file_calls) {
      file_calls();
      check();
    });
    EXPECT_LE(draft_bytes(), before + 4 * kMiB);
  }
  EXPECT_GE(flushes, 3);
  job.Work(100'000);
  const auto trace = job.builder.Open();
  EXPECT_GT(trace->begin_event(), 0);
  EXPECT_TRUE(
      std::ranges::equal(AllEvents(*trace), std::span(job.events).subspan(trace->begin_event())));
  EXPECT_EQ(AllEvents(*old_trace).size(), old_trace->end_event());
  EXPECT_EQ(old_trace->coverage(), Coverage::kStillRunning);
}

TEST(Shortage, OfDescriptorsAtTheStartLosesNothing) {
  Job job;
  {
    const Limit limit(RLIMIT_NOFILE, 0);
    job.Work(50'000);
    EXPECT_EQ(job.Flush(), EMFILE);
  }
  EXPECT_EQ(job.Flush(), 0);
  EXPECT_EQ(AllEvents(*job.builder.Open()), job.events);
}

TEST(Shortage, OfDescriptorsHasOldEventsDroppedInPlace) {
  Job job(kMiB);
  job.Work(1000);
  const auto follower = TraceFollower::Open(job.builder.path()).value();
  follower->ReadNew([](auto /*events*/) {});
  {
    const Limit limit(RLIMIT_NOFILE, 0);
    job.Work(400'000);
  }
  const auto trace = job.builder.Open();
  EXPECT_EQ(trace->coverage(), Coverage::kStillRunning);
  EXPECT_GT(trace->begin_event(), 0);
  EXPECT_TRUE(
      std::ranges::equal(AllEvents(*trace), std::span(job.events).subspan(trace->begin_event())));
  EXPECT_LE(std::filesystem::file_size(job.builder.path()), kMiB);
  EXPECT_TRUE(follower->IsReplaced());
}

TEST(Shortage, OfSpaceIsCountedWhileItLastsAndAFailureWithinItIsKept) {
  Job job;
  job.Work(1000);
  Event failure;
  {
    const Limit limit(RLIMIT_FSIZE, 1);
    job.Work(100'000);
    failure = job.events.emplace_back(job.builder.Add(proto::FAILURE, 0, kGiB * kGiB));
    job.Work(100'000);
    const auto trace = job.builder.Open();
    EXPECT_EQ(trace->coverage(), Coverage::kStopped);
    EXPECT_EQ(trace->end_event() + trace->header().lost_events, job.events.size());
  }
  EXPECT_EQ(job.Flush(), 0);
  const auto trace = job.builder.Open();
  EXPECT_EQ(trace->coverage(), Coverage::kStillRunning);
  EXPECT_EQ(trace->header().lost_events, 0);
  EXPECT_EQ(trace->end_event(), job.events.size());
  EXPECT_EQ(Diagnose(*trace, Depth::kPeaks).failure.value_or(Failure()).event(), failure.index);
}

}  // namespace
}  // namespace vramtrace
