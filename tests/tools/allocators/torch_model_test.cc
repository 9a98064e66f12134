#include "tools/allocators/torch_model.h"

#include <gtest/gtest.h>

#include <utility>

#include "tools/allocators/chunks.h"
#include "tools/allocators/model_device.h"

namespace vramtrace {
namespace {

// The sizes are those of c10/cuda/CUDACachingAllocator.cpp and PyTorch's notes on CUDA semantics.
struct Torch {
  explicit Torch(const char* options = "", uint64_t capacity = kGiB)
      : model(device, Read(options), capacity, [] {}) {
    device.set_room(capacity);
  }
  static TorchSettings Read(const char* options) {
    TorchSettings settings;
    EXPECT_TRUE(settings.Read(TorchOptions(options)).ok());
    return settings;
  }
  Chunk* Allocate(uint64_t size, uint64_t stream = 0) { return model.Allocate({size, stream}); }

  ModelDevice device;
  TorchModel model;
};

TEST(TorchModel, SizesItsSegmentsByTheRequest) {
  for (const auto& [request, reserved] : {std::pair<uint64_t, uint64_t>(1, 2 * kMiB),
                                          {kMiB, 2 * kMiB},
                                          {kMiB + 1, 20 * kMiB},
                                          {10 * kMiB, 10 * kMiB},
                                          {10 * kMiB + 1, 12 * kMiB}}) {
    Torch torch;
    ASSERT_NE(torch.Allocate(request), nullptr);
    EXPECT_EQ(torch.model.reserved(), reserved) << request;
  }
}

TEST(TorchModel, RoundsRequests) {
  EXPECT_EQ(Torch::Read("").Rounded(513), 1024);
  EXPECT_EQ(Torch::Read("roundup_power2_divisions:4").Rounded(1200 * kKiB), 1280 * kKiB);
}

TEST(TorchModel, TakesTheSmallestHoleOfTheRequestsOwnStream) {
  Torch torch;
  Chunk* large = torch.Allocate(100 * kMiB);
  Chunk* small = torch.Allocate(40 * kMiB);
  const uint64_t address = small->address;
  torch.model.Free(large);
  torch.model.Free(small);
  EXPECT_EQ(torch.Allocate(30 * kMiB)->address, address);
  torch.Allocate(30 * kMiB, 7);
  EXPECT_EQ(torch.model.reserved(), 170 * kMiB);
}

TEST(TorchModel, ReleasesEmptySegmentsBeforeItFails) {
  Torch torch("", 100 * kMiB);
  torch.model.Free(torch.Allocate(60 * kMiB));
  EXPECT_NE(torch.Allocate(80 * kMiB), nullptr);
  EXPECT_EQ(torch.model.retries(), 1);
  EXPECT_EQ(torch.model.reserved(), 80 * kMiB);
}

TEST(TorchModel, OneSmallBlockBlocksASegmentUnlessASettingPreventsIt) {
  for (const auto& [options, fits] :
       {std::pair("", false), {"max_split_size_mb:32", true}, {"expandable_segments:True", true}}) {
    Torch torch(options, 100 * kMiB);
    torch.model.Free(torch.Allocate(60 * kMiB));
    ASSERT_NE(torch.Allocate(2 * kMiB), nullptr);
    EXPECT_EQ(torch.Allocate(70 * kMiB) != nullptr, fits) << options;
  }
}

TEST(TorchModel, StopsAtItsLimit) {
  Torch torch;
  torch.model.set_limit(50 * kMiB);
  EXPECT_NE(torch.Allocate(40 * kMiB), nullptr);
  EXPECT_EQ(torch.Allocate(20 * kMiB), nullptr);
}

}  // namespace

}  // namespace vramtrace
