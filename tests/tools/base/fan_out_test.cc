#include "tools/base/fan_out.h"

#include <gtest/gtest.h>

#include <numeric>
#include <stdexcept>

namespace vramtrace {
namespace {

FanOut<int>::Source CountTo(int end, int& next) {
  return [end, &next](int& batch) { return (batch = next++) < end; };
}

TEST(FanOut, EachListenerHearsEveryBatchInOrderUntilItStops) {
  const std::vector<size_t> wanted = {1, 5000, 37, 6000, 999};
  std::vector<std::vector<int>> heard(wanted.size());
  int next = 0;
  FanOut<int>(CountTo(5000, next), wanted.size(), [&](size_t listener, int batch) {
    heard[listener].push_back(batch);
    return heard[listener].size() < wanted[listener];
  }).Run();
  for (size_t i = 0; i < wanted.size(); ++i) {
    std::vector<int> expected(std::min<size_t>(wanted[i], 5000));
    std::iota(expected.begin(), expected.end(), 0);
    EXPECT_EQ(heard[i], expected);
  }
}

TEST(FanOut, StopsItsSourceWhenNobodyListens) {
  for (const size_t listeners : {0, 3}) {
    int next = 0;
    FanOut<int>(CountTo(5000, next), listeners, [](size_t, int) { return false; }).Run();
    EXPECT_LT(next, 10);
  }
}

TEST(FanOut, PassesOnAnException) {
  int next = 0;
  FanOut<int> broadcast(CountTo(5000, next), 3, [](size_t listener, int batch) {
    if (listener == 1 && batch == 100) throw std::runtime_error("no room");
    return true;
  });
  EXPECT_THROW(broadcast.Run(), std::runtime_error);
  EXPECT_LT(next, 110);
}

}  // namespace
}  // namespace vramtrace
