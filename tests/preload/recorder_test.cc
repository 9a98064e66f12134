// The recorder linked into the test itself, so that sanitizers can watch it. Only the dlsym hook is
// left out, since they call that before they have started.
#include "preload/core/recorder.h"

#include <cuda.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <thread>
#include <vector>

#include "preload/core/recording.h"
#include "preload/core/settings.h"
#include "trace_format/read/reader.h"

extern "C" void vramtrace_mark(const char* name);

namespace vramtrace::preload {
namespace {

constexpr int kThreads = 8;

// Before the recorder's own constructors read them.
[[gnu::constructor(101)]] void ChooseSettings() {
  setenv("VRAMTRACE_MAX_SIZE", "4M", 1);
  setenv("VRAMTRACE_OUTPUT", (testing::TempDir() + "vramtrace-" + std::to_string(getpid())).c_str(),
         1);
}

class Recorder : public testing::Test {
 protected:
  static void TearDownTestSuite() {
    // Stopped, it does not write its trace again at the exit.
    WithRecorder([](Recording& /*recording*/) {
      throw std::system_error(ECANCELED, std::generic_category());
    });
    std::filesystem::remove_all(GetSettings().folder.data());
  }

  template <typename Work>
  static void OnThreads(Work work) {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (int number = 0; number < kThreads; ++number) threads.emplace_back(work, number);
  }

  static std::unique_ptr<TraceReader> Trace() {
    std::string path;
    WithRecorder([&path](Recording& recording) { path = recording.writer().path(); });
    return TraceReader::Open(path).value();
  }
};

TEST_F(Recorder, TakesDriverCallsFailuresAndMarksFromManyThreads) {
  constexpr size_t kPairs = 300;
  CUcontext context = nullptr;
  ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
  ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
  const uint64_t before = Trace()->end_event();
  OnThreads([context](int number) {
    cuCtxSetCurrent(context);
    for (size_t i = 0; i < kPairs; ++i) {
      CUdeviceptr address = 0;
      if (i % 100 == 0) {
        vramtrace_mark(std::to_string(number).c_str());
        EXPECT_EQ(cuMemAlloc(&address, size_t{1} << 50), CUDA_ERROR_OUT_OF_MEMORY);
      }
      EXPECT_EQ(cuMemAlloc(&address, 1 + i), CUDA_SUCCESS);
      EXPECT_EQ(cuMemFree(address), CUDA_SUCCESS);
    }
  });
  EXPECT_GT(Trace()->end_event() - before, 2 * kPairs * kThreads);
  WithRecorder([](Recording& recording) { EXPECT_EQ(recording.TakenBytes(0), 0); });
}

TEST_F(Recorder, LosesNoEventOfAnyThreadWhileItDropsOldOnes) {
  constexpr uint64_t kPairs = 20'000;
  const uint64_t before = Trace()->end_event();
  OnThreads([](int device) {
    const records::Origin pool = PoolOrigin(proto::PYTORCH, device);
    for (uint64_t i = 0; i < kPairs; ++i) {
      const uint64_t noise = WordHash()(i * kThreads + device);  // It does not compress.
      Record([&](Recording& recording) {
        recording.Add(pool, {proto::ALLOC, noise, noise >> 8, noise >> 9});
      });
      Record([&](Recording& recording) { recording.Add(pool, {proto::FREE, noise}); });
    }
  });
  const auto trace = Trace();
  EXPECT_EQ(trace->end_event() - before, 2 * kPairs * kThreads);
  EXPECT_GT(trace->begin_event(), 0);
}

}  // namespace
}  // namespace vramtrace::preload
