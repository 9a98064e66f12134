#include "trace_format/write/row_encoder.h"

#include <gtest/gtest.h>

#include <array>

namespace vramtrace {
namespace {

TEST(RowEncoder, WritesWhatProtobufReadsAtEveryLengthOfAVarint) {
  for (int bits = 0; bits < 64; ++bits) {
    const uint64_t power = uint64_t{1} << bits;
    for (const uint64_t value : {power - 1, power, ~power}) {
      std::array<char, RowEncoder::kMaxRowBytes> row{};
      const size_t size = RowEncoder().WriteRow({.address = value, .size = value}, row.data());
      proto::Batch batch;
      ASSERT_TRUE(batch.ParseFromArray(row.data(), static_cast<int>(size)));
      EXPECT_EQ(batch.size(0), value);
      EXPECT_EQ(static_cast<uint64_t>(batch.address(0)), value);
      // Packing adds a length to each of the seven columns, and nothing else may differ.
      EXPECT_EQ(batch.ByteSizeLong(), size + 7);
    }
  }
}

}  // namespace
}  // namespace vramtrace
