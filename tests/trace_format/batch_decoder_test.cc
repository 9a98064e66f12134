#include "trace_format/read/batch_decoder.h"

#include <gtest/gtest.h>

#include <random>

namespace vramtrace {
namespace {

std::string Compressed(const std::string& bytes) {
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  frame.resize(ZSTD_compress(frame.data(), frame.size(), bytes.data(), bytes.size(), 1));
  return frame;
}

// Protobuf itself writes the batches: one row for each width of number.
class Decoding : public testing::Test {
 protected:
  Decoding() {
    proto::Batch definitions;
    definitions.add_origins();
    catalog_.Add(definitions);
    for (int bits = 0; bits < 64; ++bits) {
      batch_.add_kind(proto::ALLOC);
      batch_.add_time(bits % 2 == 0 ? 1000 : -1000);
      batch_.add_origin(1);
      batch_.add_address(bits);
      batch_.add_size(UINT64_MAX >> bits);
      batch_.add_extra(uint64_t{1} << bits);
      batch_.add_stack(0);
    }
  }

  bool Decode(const std::string& bytes) {
    return decoder_.Expand(Compressed(bytes)) && decoder_.Events(catalog_, 7, events_);
  }

  Catalog catalog_;
  proto::Batch batch_;
  BatchDecoder decoder_;
  std::vector<Event> events_;
};

TEST_F(Decoding, ReadsEveryWidthEvenFromColumnsInPieces) {
  for (const int pieces : {1, 2}) {
    ASSERT_TRUE(
        Decode(batch_.SerializeAsString() + (pieces == 2 ? batch_.SerializeAsString() : "")));
    ASSERT_EQ(events_.size(), 64 * pieces);
    for (size_t i = 0; i < events_.size(); ++i) {
      EXPECT_EQ(events_[i].index, 7 + i);
      EXPECT_EQ(events_[i].time_us, i % 2 == 0 ? 1000 : 0);
      EXPECT_EQ(events_[i].size, UINT64_MAX >> i % 64);
      EXPECT_EQ(events_[i].extra, uint64_t{1} << i % 64);
    }
  }
}

TEST_F(Decoding, AgreesWithProtobufOnWhateverBothTakeOfADamagedBatch) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  int taken = 0;
  for (int round = 0; round < 5000; ++round) {
    std::string bytes = batch_.SerializeAsString();
    bytes[random() % bytes.size()] = static_cast<char>(random());
    if (round % 4 == 0) bytes.resize(random() % bytes.size());
    proto::Batch parsed;
    if (!Decode(bytes) || !parsed.ParseFromString(bytes)) continue;
    ++taken;
    ASSERT_EQ(events_.size(), parsed.size_size());
    for (int i = 0; i < parsed.size_size(); ++i) ASSERT_EQ(events_[i].size, parsed.size(i));
  }
  EXPECT_GT(taken, 100);
}

}  // namespace
}  // namespace vramtrace
