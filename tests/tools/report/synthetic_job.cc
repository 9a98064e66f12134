// synthetic_job FOLDER RANKS EVENTS WEIGHTS [NAME]: writes the traces of a training job, far faster
// than any job could run. Each rank has about EVENTS events, and WEIGHTS blocks that stay live.
// One block of kSpike bytes lives for a single event, and later a smaller one. Rank 5 leaks, and
// runs out of memory at its end. NAME goes into every name in the traces.
#include <cstdint>
#include <cstdio>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "trace_format/bytes.h"
#include "trace_format/write/writer.h"

namespace vramtrace {
namespace {

constexpr uint64_t kDevice = 16 * kGiB;
constexpr uint64_t kContext = 400 * kMiB;
constexpr uint64_t kSpike = 4 * kGiB;
constexpr uint64_t kSegment = 64 * kMiB;
constexpr uint32_t kLayers = 48;
constexpr uint32_t kDepth = 28;
constexpr uint32_t kLeakingRank = 5;

class Rank {
 public:
  Rank(const std::string& folder, uint32_t rank, std::string name)
      : rank_(rank),
        name_(std::move(name)),
        random_(rank),
        writer_(folder + "/rank" + std::to_string(rank) + ".vramtrace",
                {.pid = 1000 + rank,
                 .host = "node" + std::to_string(rank / 8) + name_,
                 .program = "python train.py" + name_,
                 .environment = {{"RANK", std::to_string(rank)}}},
                {}) {
    writer_.WriteMetadata(records::Device{0, "Synthetic GPU" + name_, kDevice});
    for (const proto::Layer layer : {proto::DEVICE, proto::DRIVER, proto::POOL}) {
      const records::Origin origin{.layer = layer, .api = "PyTorch", .thread = 1000 + rank};
      writer_.Define(origin);  // Its number is its layer's, and so is its book's.
      writer_.IndexOf(origin);
    }
  }

  void Run(uint64_t events, uint64_t weights) {
    Sample();
    const uint64_t weight = RoundUp(2 * kGiB / weights, 512);
    const std::vector<StackId> constructors = Stacks("build", 10);
    for (uint64_t i = 0, end = 0, address = 0; i < weights; ++i, address += weight) {
      if (address + weight > end) end = (address = Reserve(kSegment)) + kSegment;
      Add(proto::POOL, proto::ALLOC, address, weight, constructors[i % kLayers]);
    }
    const std::vector<StackId> layers = Stacks("forward", 20);
    const StackId keeper = Stacks("keep", 30).front();
    const uint64_t room = Reserve(kSpike);
    const uint64_t steps = events / (uint64_t{2} * kLayers);
    const uint64_t steps_per_leak = steps / 100 + 1;
    for (uint64_t step = 0; step < steps; ++step) {
      Step(room, layers);
      if (step == steps / 3) Flash(room, kSpike, layers.back());
      if (step == 2 * steps / 3) Flash(room, kSpike - kGiB / 2, layers.back());
      if (rank_ == kLeakingRank && step % steps_per_leak == 0) {
        const uint64_t size = RoundUp(9 * kGiB / (steps / steps_per_leak + 1), 2 * kMiB);
        Add(proto::POOL, proto::ALLOC, Reserve(size), size, keeper);
      }
    }
    if (rank_ == kLeakingRank) {
      Sample();
      Add(proto::POOL, proto::FAILURE, 0, kSpike + 2 * kGiB, layers.front());
    }
    writer_.Finish({.exit_code = rank_ == kLeakingRank ? 1 : 0});
  }

 private:
  void Add(proto::Layer layer, proto::Kind kind, uint64_t address, uint64_t size,
           StackId stack = 0) {
    writer_.Append({.time_us = time_us_ += 50,
                    .address = address,
                    .size = size,
                    .origin = static_cast<OriginId>(layer),
                    .stack = stack,
                    .kind = kind,
                    .pool_index = static_cast<PoolIndex>(layer)});
  }

  StackId Call(const std::string& file, uint32_t line, const std::string& function,
               StackId caller) {
    const records::Frame frame{file + name_ + ".py", line, function + name_,
                               "x = " + function + "(x)" + name_};
    return writer_.Define(records::Stack{writer_.Define(frame), caller});
  }

  // One for each layer.
  std::vector<StackId> Stacks(const std::string& function, uint32_t line) {
    StackId caller = Call("/job/train", line, "main", 0);
    for (uint32_t depth = 1; depth < kDepth; ++depth)
      caller = Call("/env/site-packages/torch/nn/wrappers", depth, "call", caller);
    std::vector<StackId> stacks;
    stacks.reserve(kLayers);
    for (uint32_t layer = 0; layer < kLayers; ++layer)
      stacks.push_back(Call("/job/model", 100 * line + layer, function, caller));
    return stacks;
  }

  uint64_t Reserve(uint64_t size) {
    const uint64_t address = (uint64_t{1} << 44) + reserved_;
    reserved_ += size;
    Add(proto::DRIVER, proto::ALLOC, address, size);
    Add(proto::POOL, proto::SEGMENT_ADD, address, size);
    return address;
  }

  void Sample() { Add(proto::DEVICE, proto::DEVICE_FREE, 0, kDevice - kContext - reserved_); }

  void Step(uint64_t room, const std::vector<StackId>& layers) {
    const uint64_t size = 16 * kMiB + random_() % (32 * kMiB) / 512 * 512;
    for (uint32_t i = 0; i < kLayers; ++i)
      Add(proto::POOL, proto::ALLOC, room + i * size, size, layers[i]);
    for (uint32_t i = kLayers; i-- > 0;) Add(proto::POOL, proto::FREE, room + i * size, size);
  }

  void Flash(uint64_t address, uint64_t size, StackId stack) {
    Add(proto::POOL, proto::ALLOC, address, size, stack);
    Add(proto::POOL, proto::FREE, address, size);
  }

  uint32_t rank_;
  std::string name_;
  std::mt19937_64 random_;
  TraceWriter writer_;
  int64_t time_us_ = 0;
  uint64_t reserved_ = 0;
};

}  // namespace
}  // namespace vramtrace

int main(int argc, char** argv) try {
  if (argc < 5) return 2;
  for (uint32_t rank = 0; rank < std::stoul(argv[2]); ++rank) {
    vramtrace::Rank(argv[1], rank, argc > 5 ? argv[5] : "")
        .Run(std::stoull(argv[3]), std::stoull(argv[4]));
  }
} catch (const std::exception& error) {
  (void)fprintf(stderr, "synthetic_job: %s\n", error.what());
  return 1;
}
