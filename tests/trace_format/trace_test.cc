#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <thread>

#include "tests/support/trace_builder.h"
#include "tools/analysis/ledger_cursor.h"
#include "tools/diagnose/job_analyzer.h"
#include "tools/render/json.h"
#include "tools/render/text.h"
#include "trace_format/read/finalize.h"

namespace vramtrace {
namespace {

// Allocations and frees with wide values, new stacks and changing origins.
std::vector<Event> AddRandomEvents(TraceBuilder& builder, size_t count, int seed = 1) {
  std::mt19937_64 random(seed);
  std::vector<Event> events;
  std::vector<Event> live;
  StackId stack = 0;
  while (events.size() < count) {
    if (random() % 100 == 0) stack = builder.Stack("f.py", random() % 500, random() % (stack + 1));
    if (random() % 50 == 0) builder.origin.stream = random();
    if (live.empty() || (live.size() < 300 && random() % 2 == 0)) {
      live.push_back(
          builder.Add(proto::ALLOC, random(), random() >> random() % 64, stack, random() % 512));
      events.push_back(live.back());
    } else {
      std::swap(live[random() % live.size()], live.back());
      events.push_back(builder.Add(proto::FREE, live.back().address, live.back().size));
      live.pop_back();
    }
  }
  return events;
}

std::string BytesOf(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void Save(const ScratchFile& file, const std::string& bytes) {
  unlink(file.path().c_str());  // Truncating makes ext4 flush.
  std::ofstream(file.path(), std::ios::binary) << bytes;
}

bool IsPrefix(const std::vector<Event>& part, const std::vector<Event>& whole) {
  return part.size() <= whole.size() && std::equal(part.begin(), part.end(), whole.begin());
}

TEST(Trace, ReadsBackWhatWasWrittenBeforeAndAfterFinishing) {
  for (const size_t count : {0, 1, 700, 5'000, 200'000}) {
    TraceBuilder builder;
    builder.writer().WriteMetadata(records::Component{"test", "1"});
    const std::vector<Event> events = AddRandomEvents(builder, count);
    EXPECT_EQ(builder.Open()->coverage(), Coverage::kStillRunning);
    EXPECT_EQ(AllEvents(*builder.Open()), events);
    builder.writer().Finish({.exit_code = 0});
    EXPECT_EQ(builder.Open()->coverage(), Coverage::kFinished);
    EXPECT_EQ(AllEvents(*builder.Open()), events);
  }
}

TEST(Trace, KeepsEventsThatComeAfterTheEnding) {
  TraceBuilder builder;
  const Event first = builder.Add(proto::ALLOC, 512, 1);
  builder.writer().Finish({.exit_code = 0});
  const Event late = builder.Add(proto::FREE, 512, 1);
  EXPECT_EQ(AllEvents(*builder.Open()), (std::vector{first, late}));
  EXPECT_TRUE(proto::Trace().ParseFromString(BytesOf(builder.path())));
}

TEST(Trace, LeavesOutAFreeOfWhatItNeverSaw) {
  TraceBuilder builder;
  builder.Add(proto::FREE, 512, 0);
  EXPECT_TRUE(AllEvents(*builder.Open()).empty());
}

TEST(Trace, AnotherProcessCanFinishIt) {
  TraceBuilder builder;
  const std::vector<Event> events = AddRandomEvents(builder, 30'000);
  const ScratchFile copy;
  Save(copy, BytesOf(builder.path()));
  std::filesystem::copy(SpoolPathBeside(builder.path()), SpoolPathBeside(copy.path()));
  proto::Ending killed;
  killed.set_signal(9);
  ASSERT_TRUE(FinalizeTrace(*TraceReader::Open(copy.path()).value(), killed).ok());
  const auto finished = TraceReader::Open(copy.path()).value();
  EXPECT_EQ(finished->coverage(), Coverage::kFinished);
  EXPECT_EQ(finished->catalog().ending().value_or(proto::Ending()).signal(), 9);
  EXPECT_EQ(AllEvents(*finished), events);
  EXPECT_FALSE(std::filesystem::exists(SpoolPathBeside(copy.path())));
}

TEST(Trace, ASpoolFromAnotherMomentIsLeftOut) {
  TraceBuilder builder;
  const std::vector<Event> events = AddRandomEvents(builder, 30'000);
  const ScratchFile copy;
  Save(copy, BytesOf(builder.path()));
  AddRandomEvents(builder, 30'000, 2);
  std::filesystem::copy(SpoolPathBeside(builder.path()), SpoolPathBeside(copy.path()));
  const auto trace = TraceReader::Open(copy.path()).value();
  EXPECT_EQ(trace->coverage(), Coverage::kTailElsewhere);
  EXPECT_GT(trace->end_event(), 0);
  EXPECT_TRUE(IsPrefix(AllEvents(*trace), events));
}

TEST(Trace, ReplayFromACheckpointEqualsReplayFromTheStart) {
  TraceBuilder builder;
  builder.Add(proto::LIMIT, 0, 99);
  builder.Add(proto::SEGMENT_ADD, 4096, 4096);
  builder.Add(proto::ALLOC, 4096, 10, 0, 502);
  builder.Add(proto::FREE_DEFERRED, 4096, 10, 0, 502);
  AddRandomEvents(builder, 200'000);
  const auto trace = builder.Open();
  constexpr uint64_t kLate = 190'000;
  ASSERT_GT(CheckpointAtOrBefore(*trace, kLate), 100'000U);

  LedgerCursor stepped(*trace, 0);
  for (uint64_t event = 0; event < kLate; ++event) stepped.Next();
  const LedgerCursor jumped(*trace, kLate);
  const auto value = [](const Event* event) { return *event; };
  EXPECT_TRUE(std::ranges::equal(jumped.ledger().live().All(), stepped.ledger().live().All(), {},
                                 value, value));
  EXPECT_EQ(jumped.ledger().stats(0).live, stepped.ledger().stats(0).live);
  EXPECT_EQ(jumped.ledger().stats(0).awaiting_stream, 512U);
  EXPECT_EQ(jumped.ledger().stats(0).limit, 99U);
}

TEST(Trace, ACutAtAnyByteOfItsRowsLosesOnlyTheEventThatWasCut) {
  TraceBuilder builder;
  const std::vector<Event> events = AddRandomEvents(builder, 100);
  builder.writer().Finish({});
  const std::string bytes = BytesOf(builder.path());
  const ScratchFile cut;
  size_t previous = 0;
  for (size_t size = Header::kSize; size < bytes.size(); ++size) {
    Save(cut, bytes.substr(0, size));
    const auto trace = TraceReader::Open(cut.path()).value();
    const std::vector<Event> read = AllEvents(*trace);
    ASSERT_EQ(trace->coverage(), Coverage::kCutOff) << size;
    ASSERT_TRUE(IsPrefix(read, events)) << size;
    ASSERT_LE(read.size() - std::exchange(previous, read.size()), 1U) << size;
  }
  EXPECT_EQ(previous, events.size());
}

TEST(Trace, ACutInALongTraceKeepsMostOfWhatCameBefore) {
  TraceBuilder builder;
  const std::vector<Event> events = AddRandomEvents(builder, 100'000);
  const std::string unfinished = BytesOf(builder.path());
  builder.writer().Finish({});
  const std::string finished = BytesOf(builder.path());
  const ScratchFile cut;
  for (size_t tenths = 1; tenths < 10; ++tenths) {
    for (const std::string* bytes : {&finished, &unfinished}) {
      const size_t size = finished.size() * tenths / 10;
      if (size >= bytes->size()) continue;  // The rest of that one is in its spool.
      Save(cut, bytes->substr(0, size));
      const auto trace = TraceReader::Open(cut.path()).value();
      const std::vector<Event> read = AllEvents(*trace);
      EXPECT_EQ(trace->coverage(), Coverage::kCutOff);
      EXPECT_TRUE(IsPrefix(read, events));
      EXPECT_GT(read.size(), events.size() * tenths / 10 * 2 / 3);
    }
  }
}

TEST(Trace, DamageInAChunkIsFound) {
  TraceBuilder builder;
  const std::vector<Event> events = AddRandomEvents(builder, 20'000);
  builder.writer().Finish({});
  std::string bytes = BytesOf(builder.path());
  bytes[bytes.size() / 2] ^= 1;
  const ScratchFile damaged;
  Save(damaged, bytes);
  const auto trace = TraceReader::Open(damaged.path()).value();
  EXPECT_TRUE(IsPrefix(AllEvents(*trace), events));
  EXPECT_EQ(trace->coverage(), Coverage::kDamaged);
}

// Rows have no checksum, so changed bytes there reach every later stage as plausible events.
TEST(Trace, AnyDamageStillGivesAnAnswerOrAnError) {
  TraceBuilder builder;
  builder.writer().WriteMetadata(records::Device{0, "GPU", 100 * kMiB});
  for (uint64_t i = 1; i <= 8; ++i) {
    builder.Add(i % 2 == 0 ? proto::SEGMENT_ADD : proto::MAP, i * 10 * kMiB, 10 * kMiB);
    builder.Add(proto::ALLOC, i * 10 * kMiB + i * kMiB, kMiB, builder.Stack("f.py", i));
  }
  builder.origin.layer = proto::DEVICE;
  builder.Add(proto::DEVICE_FREE, 0, 20 * kMiB);
  builder.origin.layer = proto::POOL;
  builder.Add(proto::FAILURE, 0, 40 * kMiB);
  builder.writer().Finish({.exit_code = 1});
  const std::string bytes = BytesOf(builder.path());

  std::mt19937 random(1);
  const ScratchFile damaged;
  int fragmented = 0;
  for (int round = 0; round < 5'000; ++round) {
    std::string changed = bytes;
    for (int i = 0; i <= round % 3; ++i)
      changed[random() % changed.size()] = static_cast<char>(random());
    Save(damaged, changed);
    auto trace = TraceReader::Open(damaged.path());
    if (!trace.ok()) continue;
    JobAnalyzer analyzer;
    analyzer.Add(0, *std::move(trace));
    const Answer answer = std::move(analyzer).Finish().answer;
    ASSERT_FALSE(RenderText(answer).verdict.empty() || RenderJson(answer).empty());
    fragmented += answer.processes[0].fragmentation ? 1 : 0;
  }
  EXPECT_GT(fragmented, 100);
}

TEST(Trace, AReaderBesideTheWriterAlwaysSeesAWholePrefix) {
  TraceBuilder builder;
  builder.Add(proto::DEVICE_FREE, 0, 0);
  std::atomic<bool> done = false;
  const std::jthread writer([&] {
    for (uint64_t number = 1; number < 2'000'000; ++number)
      builder.Add(proto::DEVICE_FREE, 0, number);
    done = true;
  });
  for (bool last = false; !last;) {
    last = done;
    const auto trace = builder.Open();
    ASSERT_EQ(trace->coverage(), Coverage::kStillRunning);
    std::vector<Event> newest;
    ASSERT_TRUE(trace->Read(trace->parts().size() - 1, newest));
    for (const Event& event : newest) ASSERT_EQ(event.size, event.index);
  }
}

}  // namespace
}  // namespace vramtrace
