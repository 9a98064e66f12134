// A job gets the same answer whether or not its trace dropped old events.
#include <gtest/gtest.h>

#include <deque>
#include <map>
#include <random>

#include "tests/support/trace_builder.h"
#include "tools/allocators/torch_model.h"
#include "tools/diagnose/job_analyzer.h"

namespace vramtrace {
namespace {

// A training loop on the model of PyTorch's allocator, so that replay can check its fixes.
class ModelledJob {
 public:
  enum Kind : uint8_t { kLeakEachStep, kLeakEachEpoch, kLargeRequest, kPins, kFullQueue, kKinds };

  ModelledJob(uint64_t seed, uint64_t max_bytes)
      : kind_(static_cast<Kind>(seed % kKinds)), random_(seed), builder_({.max_bytes = max_bytes}) {
    builder_.writer().WriteMetadata(records::Device{0, "GPU", kDeviceBytes});
    device_.set_room(kDeviceBytes);
    Run();
    builder_.writer().Finish({.exit_code = has_failed_ ? 1 : 0});
  }

  Kind kind() const { return kind_; }
  uint64_t last_step() const { return step_; }

  Diagnosis Diagnose() const {
    JobAnalyzer analyzer;
    analyzer.Add(0, builder_.Open());
    return std::move(analyzer).Finish().answer.processes.front();
  }

 private:
  static constexpr uint64_t kDeviceBytes = 8 * kGiB;

  struct Segment {
    uint64_t size = 0;
    int blocks = 0;
  };

  void Run() {
    const uint64_t steps = 4000 + random_() % 2000;
    const uint64_t epoch = steps / (20 + random_() % 20);
    Allocate(kGiB, 104);
    if (kind_ == kPins) PinSegments();
    std::deque<Chunk*> kept;
    for (; step_ <= steps; ++step_) {
      Train();
      if (kind_ == kLeakEachStep) Allocate(kDeviceBytes / steps, 100);
      if (kind_ == kLeakEachEpoch && step_ % epoch == 0)
        Allocate(kDeviceBytes / steps * epoch, 100);
      if (kind_ == kFullQueue) kept.push_back(Allocate(kMiB / 2, 100));
      if (kept.size() > steps / 5 * 3) {
        Free(kept.front());
        kept.pop_front();
      }
      if (kind_ >= kLargeRequest) {
        const bool is_last = step_ == steps;
        Free(Allocate(is_last ? kDeviceBytes - (kind_ == kPins ? 2 * kGiB : kMiB) : 2 * kMiB, 101));
      }
      if (has_failed_) break;
    }
  }

  void PinSegments() {
    std::vector<Chunk*> large(8);
    for (Chunk*& block : large) block = Allocate(400 * kMiB, 102);
    for (Chunk* block : large) Free(block);
    for (Chunk*& block : large) {
      block = Allocate(398 * kMiB, 102);
      Allocate(2 * kMiB, 103);
    }
    for (Chunk* block : large) Free(block);
  }

  void Train() {
    std::vector<Chunk*> activations;
    for (uint32_t line = 1; line <= 24; ++line) {
      activations.push_back(Allocate(1 + random_() % kMiB, line));
    }
    if (!has_failed_) builder_.Add(proto::BACKWARD, 0, 0, StackOf(99));
    for (Chunk* block : activations) Free(block);
  }

  StackId StackOf(uint32_t line) {
    StackId& stack = stacks_[line];
    return stack != 0 ? stack : stack = builder_.Stack("job.py", line);
  }

  void AddOutsidePool(proto::Layer layer, proto::Kind kind, uint64_t address, uint64_t size) {
    builder_.origin.layer = layer;
    builder_.Add(kind, address, size);
    builder_.origin.layer = proto::POOL;
  }

  void RemoveEmptySegments() {
    std::erase_if(segments_, [this](const auto& each) {
      if (each.second.blocks != 0) return false;
      AddOutsidePool(proto::DRIVER, proto::FREE, each.first, each.second.size);
      builder_.Add(proto::SEGMENT_REMOVE, each.first, each.second.size);
      return true;
    });
  }

  Chunk* Allocate(uint64_t size, uint32_t line) {
    if (has_failed_) return nullptr;
    const uint64_t retries = pool_.retries();
    Chunk* block = pool_.Allocate({.size = size});
    if (pool_.retries() != retries) RemoveEmptySegments();
    if (block == nullptr) {
      AddOutsidePool(proto::DEVICE, proto::DEVICE_FREE, 0, device_.free());
      builder_.Add(proto::FAILURE, 0, size, StackOf(line));
      has_failed_ = true;
      return nullptr;
    }
    Segment& segment = segments_[block->segment_start];
    if (segment.size == 0) {
      segment.size = settings_.rules.SegmentFor(settings_.Rounded(size));
      AddOutsidePool(proto::DRIVER, proto::ALLOC, block->segment_start, segment.size);
      builder_.Add(proto::SEGMENT_ADD, block->segment_start, segment.size, StackOf(line));
    }
    ++segment.blocks;
    builder_.Add(proto::ALLOC, block->address, size, StackOf(line), block->size - size);
    return block;
  }

  void Free(Chunk* block) {
    if (has_failed_) return;
    --segments_[block->segment_start].blocks;
    builder_.Add(proto::FREE, block->address, 0);
    pool_.Free(block);
  }

  Kind kind_;
  std::mt19937_64 random_;
  TraceBuilder builder_;
  ModelDevice device_;
  TorchSettings settings_;
  TorchModel pool_{device_, settings_, kDeviceBytes, [] {}};
  std::map<uint32_t, StackId> stacks_;
  std::map<uint64_t, Segment> segments_;
  uint64_t step_ = 0;
  bool has_failed_ = false;
};

auto CauseKindsOf(const Diagnosis& diagnosis) {
  return diagnosis.causes | std::views::transform(&Cause::kind) | std::ranges::to<std::vector>();
}

// The pins came among the dropped events, so emptying the cache before them cannot be checked.
auto FixesAndEvidenceOf(const Diagnosis& diagnosis) {
  std::vector<std::pair<FixKind, Evidence>> fixes;
  for (const Fix& fix : diagnosis.fixes) {
    if (fix.kind != FixKind::kEmptyCache) fixes.emplace_back(fix.kind, fix.evidence());
  }
  return fixes;
}

class DroppedEvents : public testing::TestWithParam<uint64_t> {};

TEST_P(DroppedEvents, ChangeNoCauseStepLeakNeedOrFix) {
  const ModelledJob job(GetParam(), UINT64_MAX);
  const Diagnosis whole = job.Diagnose();
  const Diagnosis part = ModelledJob(GetParam(), kMiB / 2).Diagnose();
  ASSERT_GT(part.dropped_events, part.events);

  constexpr std::array kCauses = {CauseKind::kLeak, CauseKind::kLeak, CauseKind::kCapacity,
                                  CauseKind::kFragmentation, CauseKind::kCapacity};
  EXPECT_EQ(whole.causes.front().kind, kCauses[job.kind()]);
  EXPECT_EQ(CauseKindsOf(part), CauseKindsOf(whole));
  EXPECT_EQ(part.failure.value_or(Failure()).loop_step, job.last_step());
  EXPECT_EQ(part.trends.step_count, whole.trends.step_count);
  EXPECT_EQ(part.needs.value_or(Needs()).at_least, whole.needs.value_or(Needs()).at_least);

  const Leak leak = part.trends.leak.value_or(Leak());
  const Leak whole_leak = whole.trends.leak.value_or(Leak());
  EXPECT_EQ(leak.stacks, whole_leak.stacks);
  EXPECT_EQ(leak.bytes, whole_leak.bytes);
  // Other steps are compared, so an epoch more or less may lie between them.
  EXPECT_NEAR(leak.bytes_per_step, whole_leak.bytes_per_step, 0.15 * whole_leak.bytes_per_step);

  ASSERT_FALSE(part.fixes.empty());
  EXPECT_EQ(part.fixes.front().kind, whole.fixes.front().kind);
  EXPECT_EQ(part.fixes.front().gets_past(), kCauses[job.kind()] != CauseKind::kCapacity);
  for (const Fix& fix : part.fixes)
    EXPECT_FALSE(fix.kind == FixKind::kEmptyCache && fix.gets_past());

  // What was to follow the failure is known only from an earlier step with the same request.
  const std::optional<uint64_t> likely = part.needs.value_or(Needs()).likely;
  if (!likely && job.kind() == ModelledJob::kLeakEachEpoch) return;
  EXPECT_EQ(likely, whole.needs.value_or(Needs()).likely);
  EXPECT_EQ(FixesAndEvidenceOf(part), FixesAndEvidenceOf(whole));
}

INSTANTIATE_TEST_SUITE_P(Seeds, DroppedEvents, testing::Range<uint64_t>(0, 10));

}  // namespace
}  // namespace vramtrace
