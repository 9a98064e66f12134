#include <gtest/gtest.h>

#include <filesystem>
#include <random>

#include "tests/support/trace_builder.h"
#include "tools/analysis/analyze.h"
#include "tools/diagnose/diagnose.h"

namespace vramtrace {
namespace {

// Far below what users may choose, so that events are dropped many times over.
constexpr uint64_t kMaxBytes = kMiB;
constexpr int kSteps = 300'000;

// Blocks on two devices, some of which live long. Most refusals are absorbed, and one may not be.
void AddJob(TraceBuilder& builder, uint64_t seed, bool with_failure, uint64_t& largest_file) {
  std::mt19937_64 random(seed);
  const uint64_t failing_step = with_failure ? random() % kSteps : kSteps;
  std::vector<std::pair<int, uint64_t>> live;
  std::vector<StackId> stacks = {builder.Stack("job.py", 1)};
  for (uint64_t step = 0; step < kSteps; ++step) {
    if (step % 1000 == 0) stacks.push_back(builder.Stack("job.py", stacks.size() + 1));
    if (step % 4096 == 0) {
      largest_file = std::max<uint64_t>(largest_file, std::filesystem::file_size(builder.path()));
    }
    const int device = builder.origin.device = step / 5000 % 2 == 0 ? 0 : 1;
    const StackId stack = stacks[1 + random() % (stacks.size() - 1)];
    if (step == failing_step) builder.Add(proto::FAILURE, 0, kGiB * kGiB, stacks[0]);
    if (step % 7001 == 0) builder.Add(proto::FAILURE, 0, kGiB, stack);
    builder.Add(proto::ALLOC, live.emplace_back(device, step * kMiB).second, 1 + random() % kMiB,
                stack);
    if (live.size() < 200) continue;
    const size_t age = random() % 1000 == 0 ? random() % live.size() : random() % 8;
    const auto block = live.end() - 1 - static_cast<ptrdiff_t>(age);
    builder.origin.device = block->first;
    builder.Add(proto::FREE, block->second, 0);
    live.erase(block);
  }
  builder.writer().Finish({.exit_code = 0});
}

auto FactsOf(const Diagnosis& diagnosis) {
  std::vector<uint64_t> facts = {static_cast<uint64_t>(diagnosis.causes.front().kind),
                                 diagnosis.failure ? diagnosis.failure->event() : 0};
  for (const DeviceSummary& device : diagnosis.devices) {
    facts.insert(facts.end(),
                 {device.peaks.live.bytes, device.peaks.live.at.event, device.at_end.live});
  }
  for (const AllocationGroup& owner : diagnosis.at_peak.lines)
    facts.insert(facts.end(), {owner.bytes, owner.site.id});
  return facts;
}

class Dropping : public testing::TestWithParam<uint64_t> {};

TEST_P(Dropping, ChangesNoPeakAndNoVerdict) {
  TraceBuilder whole;
  TraceBuilder bounded({.max_bytes = kMaxBytes});
  uint64_t largest_file = 0;
  AddJob(bounded, GetParam(), GetParam() % 2 == 0, largest_file);
  EXPECT_LE(largest_file, kMaxBytes * 3 / 4);
  AddJob(whole, GetParam(), GetParam() % 2 == 0, largest_file);

  const auto trace = bounded.Open();
  const Diagnosis diagnosis = Diagnose(*trace, Depth::kPeaks);
  EXPECT_EQ(trace->coverage(), Coverage::kFinished);
  EXPECT_GT(trace->begin_event(), kSteps);
  EXPECT_EQ(FactsOf(diagnosis), FactsOf(Diagnose(*whole.Open(), Depth::kPeaks)));

  const proto::Overview overview = trace->overview().value_or(proto::Overview());
  ASSERT_GT(overview.spans_size(), 100);
  std::vector<uint64_t> highest(diagnosis.devices.size());
  for (const auto& span : overview.spans()) {
    for (const auto& high : span.highs())
      highest[high.device()] = std::max(highest[high.device()], high.live_bytes());
  }
  for (const DeviceSummary& device : diagnosis.devices) {
    if (device.peaks.live.at.event < trace->begin_event()) {
      EXPECT_EQ(highest[device.ordinal], device.peaks.live.bytes);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, Dropping, testing::Range<uint64_t>(0, 6));

TEST(Retention, KeepsARealFailureAmongAbsorbedOnesThatTheDriverRefusedToo) {
  TraceBuilder builder({.max_bytes = kMaxBytes});
  const StackId careless = builder.Stack("job.py", 1);
  const StackId careful = builder.Stack("job.py", 2);
  const auto at_driver = [&builder](proto::Kind kind, uint64_t size, StackId stack) {
    builder.origin.layer = proto::DRIVER;
    builder.Add(kind, 0, size, stack);
    builder.origin.layer = proto::POOL;
  };
  uint64_t real = 0;
  for (uint64_t step = 1; step < kSteps; ++step) {
    if (step % 10'000 == 0) {
      const StackId stack = step == 50'000 ? careless : careful;
      at_driver(proto::FAILURE, kGiB, stack);
      const Event failure = builder.Add(proto::FAILURE, 0, kGiB, stack);
      if (stack == careless) real = failure.index;
      at_driver(proto::ALLOC, kMiB, builder.Stack("job.py", 3));
    }
    builder.Add(proto::ALLOC, 512, WordHash()(step) % kMiB, careful);
    builder.Add(proto::FREE, 512, 0);
  }
  const auto trace = builder.Open();
  EXPECT_GT(trace->begin_event(), real);
  EXPECT_EQ(Diagnose(*trace, Depth::kPeaks).failure.value_or(Failure()).event(), real);
}

TEST(Retention, GivesUpIfWhatIsLiveFillsTheTrace) {
  TraceBuilder builder({.max_bytes = kMaxBytes});
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto fill = [&] {
    for (int i = 0; i < kSteps; ++i) builder.Add(proto::ALLOC, random(), random());
  };
  EXPECT_THROW(fill(), std::system_error);
  EXPECT_LE(std::filesystem::file_size(builder.path()), kMaxBytes);
  EXPECT_GT(AllEvents(*builder.Open()).size(), 1000);
}

}  // namespace
}  // namespace vramtrace
