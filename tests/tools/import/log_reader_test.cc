#include "tools/import/log/log_reader.h"

#include <gtest/gtest.h>

#include <fstream>
#include <utility>

#include "tests/support/trace_builder.h"
#include "tools/model/diagnosis.h"

namespace vramtrace::logs {
namespace {

constexpr const char* kTorchOom =
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 300.00 MiB. GPU 1 has a total "
    "capacity of 8.00 GiB of which 124.00 MiB is free. Of the allocated memory 7.00 GiB is "
    "allocated by PyTorch, and 512.00 MiB is reserved by PyTorch but unallocated.\n";

Analysis Read(const std::string& text) {
  const ScratchFile file;
  std::ofstream(file.path()) << text;
  InputFile input = InputFile::Open(file.path()).value();
  LogReader reader;
  EXPECT_TRUE(reader.Read(input).ok());
  return std::move(reader).Finish();
}

Failure FailureIn(const std::string& text) { return Read(text).failure.value_or(Failure()); }

TEST(LogReader, ParsesSizesAsTheFrameworksPrintThem) {
  EXPECT_EQ(ParseSize("1.5gib"), 1536 * kMiB);
  EXPECT_EQ(ParseSize("1,024bytes"), 1024);
  EXPECT_EQ(ParseSize("20mb"), 20 * kMiB);
  EXPECT_EQ(ParseSize("gib"), std::nullopt);
}

TEST(LogReader, ReadsEveryFigureOfAMessageAndLeavesTheRestUnknown) {
  const Failure failure = FailureIn(kTorchOom);
  EXPECT_EQ(failure.requested, 300 * kMiB);
  EXPECT_EQ(failure.device, 1);
  EXPECT_EQ(failure.ledger.total, 8 * kGiB);
  EXPECT_EQ(failure.ledger.live, 7 * kGiB);
  EXPECT_EQ(failure.ledger.cached, 512 * kMiB);
  EXPECT_FALSE(failure.ledger.other_processes || failure.ledger.limit || failure.largest_hole ||
               failure.at);
}

TEST(LogReader, AMessageThatIsCutOffGivesNoFigureThatItLacks) {
  const std::string whole = kTorchOom;
  for (size_t length = 0; length < whole.size(); ++length) {
    const Failure failure = FailureIn(whole.substr(0, length));
    EXPECT_EQ(failure.requested.value_or(300 * kMiB), 300 * kMiB) << length;
    EXPECT_EQ(failure.ledger.live.value_or(7 * kGiB), 7 * kGiB) << length;
  }
}

TEST(LogReader, WrappingAtAnyWidthChangesNothing) {
  for (size_t width = 30; width < 120; ++width) {
    std::string wrapped = kTorchOom;
    for (size_t at = width; at < wrapped.size(); at += width + 1) wrapped.insert(at, 1, '\n');
    EXPECT_EQ(FailureIn(wrapped).ledger.reserved, 7680 * kMiB) << width;
  }
}

TEST(LogReader, KeepsInterleavedRanksApart) {
  const Analysis analysis = Read(
      "[rank2]: Traceback (most recent call last):\n[rank0]: Traceback (most recent call last):\n"
      "[rank2]:   File \"train.py\", line 7, in <module>\n[rank0]:   File \"eval.py\", line 9, in "
      "<module>\n[rank2]: " +
      std::string(kTorchOom));
  EXPECT_EQ(analysis.rank, 2);
  const Failure failure = analysis.failure.value_or(Failure());
  EXPECT_EQ(failure.site.user.value_or(ResolvedFrame()).frame.line(), 7);
  EXPECT_EQ(failure.outcome, Outcome::kFatal);
}

TEST(LogReader, OneFormatsStateDoesNotReachAnother) {
  // TensorFlow lists GPU 3, and then comes half a row of nvidia-smi's table.
  const Analysis analysis =
      Read("Found device 3 with properties:\n| N/A 30C P0 50W / 300W |  900MiB / 8192MiB |\n");
  EXPECT_TRUE(analysis.log && analysis.log->devices.empty());
}

TEST(LogReader, AnotherExceptionIsNoFailure) {
  const Analysis analysis =
      Read("Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 'x'\n");
  EXPECT_FALSE(analysis.failure);
  EXPECT_TRUE(analysis.log && analysis.log->error &&
              analysis.log->error->kind == OtherError::Kind::kException);
}

}  // namespace

}  // namespace vramtrace::logs
