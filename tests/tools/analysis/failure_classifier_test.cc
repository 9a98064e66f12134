#include <gtest/gtest.h>

#include "tests/support/trace_builder.h"
#include "tools/diagnose/diagnose.h"

namespace vramtrace {
namespace {

class Failures : public testing::Test {
 protected:
  void UsageError(proto::Layer layer, uint64_t size, StackId stack) {
    Add(proto::FAILURE, layer, size, stack);
  }
  void Grant(proto::Layer layer, uint64_t size, StackId stack) {
    Add(proto::ALLOC, layer, size, stack);
  }

  Diagnosis Exit(int code) {
    builder_.writer().Finish({.exit_code = code});
    return Diagnose(*builder_.Open());
  }

  static std::string Summary(const Diagnosis& diagnosis) {
    const FailureCounts& counts = diagnosis.failures;
    return testing::PrintToString(std::vector{counts.absorbed, counts.survived, counts.fatal}) +
           " " + (diagnosis.failure ? std::to_string(diagnosis.failure->state.request) : "none");
  }

  TraceBuilder builder_;
  const StackId here_ = builder_.Stack("a.py", 1);
  const StackId there_ = builder_.Stack("a.py", 2);

 private:
  void Add(proto::Kind kind, proto::Layer layer, uint64_t size, StackId stack) {
    builder_.origin.layer = layer;
    builder_.Add(kind, address_ += 4096, size, stack);
  }

  uint64_t address_ = 0;
};

// Summaries read: { absorbed, survived, fatal }, then the size of the failure that is explained.

TEST_F(Failures, ADriversRefusalThatThePoolGetsPastIsARetry) {
  UsageError(proto::DRIVER, 20, here_);
  Grant(proto::DRIVER, 20, here_);
  Grant(proto::POOL, 9, here_);
  EXPECT_EQ(Summary(Exit(1)), "{ 0, 0, 0 } none");
}

TEST_F(Failures, APoolsFailureCountsOnceHoweverOftenItAskedTheDriver) {
  UsageError(proto::DRIVER, 20, here_);
  UsageError(proto::DRIVER, 20, there_);
  UsageError(proto::POOL, 9, 0);
  EXPECT_EQ(Summary(Exit(1)), "{ 0, 0, 1 } 9");
}

TEST_F(Failures, SuccessWithLessAtTheSameCallAbsorbs) {
  UsageError(proto::POOL, 80, here_);
  UsageError(proto::POOL, 40, here_);
  Grant(proto::POOL, 20, here_);
  EXPECT_EQ(Summary(Exit(0)), "{ 2, 0, 0 } none");
}

TEST_F(Failures, WhenEveryAttemptFailsTheSmallestIsExplained) {
  UsageError(proto::POOL, 80, here_);
  UsageError(proto::POOL, 40, here_);
  EXPECT_EQ(Summary(Exit(1)), "{ 0, 0, 1 } 40");
}

TEST_F(Failures, SuccessWithLessElsewhereOrWithoutStacksIsSurvival) {
  UsageError(proto::POOL, 80, here_);
  Grant(proto::POOL, 20, there_);
  UsageError(proto::POOL, 70, 0);
  Grant(proto::POOL, 20, 0);
  EXPECT_EQ(Summary(Exit(1)), "{ 0, 2, 0 } 70");
}

TEST_F(Failures, TheFirstFatalOneLeads) {
  UsageError(proto::POOL, 90, here_);
  Grant(proto::POOL, 1, there_);
  UsageError(proto::POOL, 80, here_);
  builder_.origin.handling_exception = true;
  Grant(proto::POOL, 1, there_);
  UsageError(proto::POOL, 70, there_);
  EXPECT_EQ(Summary(Exit(1)), "{ 0, 1, 2 } 80");
}

TEST_F(Failures, ABackgroundThreadThatRunsOnIsNotSurvival) {
  UsageError(proto::POOL, 80, here_);
  builder_.origin.thread = 7;
  Grant(proto::POOL, 20, here_);
  EXPECT_EQ(Summary(Exit(1)), "{ 0, 0, 1 } 80");
}

TEST_F(Failures, TheMainThreadSurvivesAWorkersFailure) {
  builder_.origin.thread = 7;
  UsageError(proto::POOL, 80, here_);
  builder_.origin.thread = TraceBuilder::kPid;
  Grant(proto::POOL, 20, there_);
  EXPECT_EQ(Summary(Exit(1)), "{ 0, 1, 0 } 80");
}

TEST_F(Failures, WorkThatAGraphHadUnderWayIsNotSurvival) {
  builder_.origin.framework = proto::TENSORFLOW;
  UsageError(proto::POOL, 80, here_);
  Grant(proto::POOL, 90, here_);
  EXPECT_EQ(Summary(Exit(1)), "{ 0, 0, 1 } 80");
}

TEST_F(Failures, JaxRunsOnUntilTheResultIsUsed) {
  builder_.origin.framework = proto::JAX;
  UsageError(proto::POOL, 80, here_);
  Grant(proto::POOL, 20, there_);
  UsageError(proto::POOL, 70, there_);
  EXPECT_EQ(Summary(Exit(1)), "{ 0, 0, 2 } 80");
}

TEST_F(Failures, AnOptionalBufferIsAbsorbed) {
  builder_.origin.framework = proto::TENSORFLOW;
  builder_.Add(proto::FAILURE, 0, 80, here_, proto::OPTIONAL);
  EXPECT_EQ(Summary(Exit(1)), "{ 1, 0, 0 } none");
}

TEST_F(Failures, ACleanExitIsSurvival) {
  UsageError(proto::DRIVER, 80, here_);
  EXPECT_EQ(Summary(Exit(0)), "{ 0, 1, 0 } 80");
}

}  // namespace
}  // namespace vramtrace
