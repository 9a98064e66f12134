#include "tools/render/format.h"

#include <gtest/gtest.h>

#include <set>

#include "tools/render/fix_text.h"
#include "tools/replay/allocator_config.h"

namespace vramtrace {
namespace {

TEST(Format, Bytes) {
  EXPECT_EQ(FormatBytes(0), "0 B");
  EXPECT_EQ(FormatBytes(1023), "1023 B");
  EXPECT_EQ(FormatBytes(1000 * kMiB - 1), "1000 MiB");
  EXPECT_EQ(FormatBytes(kGiB - 1), "1 GiB");
  EXPECT_EQ(FormatBytes(6072 * kMiB), "5.93 GiB");
  EXPECT_EQ(FormatBytes(UINT64_MAX), "16 EiB");
}

TEST(Format, Time) {
  EXPECT_EQ(FormatTime(2'500'000), "2.500 s");
  EXPECT_EQ(FormatTime(32'465'000'000), "9:01:05");
}

TEST(Format, TextThatEndsInMidCharacterIsPrintable) {
  EXPECT_EQ(Printable("é\t\xe2\x82"), "é\\x09�");
}

std::string Assignment(const char* variable, const char* value, bool set_by_job = false) {
  proto::Process process;
  proto::Variable& setting = *process.add_environment();
  setting.set_name(variable);
  setting.set_value(value);
  setting.set_set_by_job(set_by_job);
  return WordsFor(ChoicesFor(process, proto::PYTORCH, {}, false, 0).front().settings);
}

TEST(Format, ASuggestedSettingKeepsTheOthersAndCanBePasted) {
  EXPECT_EQ(Assignment("RANK", "0"), "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True");
  EXPECT_EQ(Assignment("PYTORCH_ALLOC_CONF", "expandable_segments:False, max_split_size_mb:64"),
            "PYTORCH_ALLOC_CONF=max_split_size_mb:64,expandable_segments:True");
  EXPECT_EQ(
      Assignment("PYTORCH_CUDA_ALLOC_CONF", "roundup_power2_divisions:[256:1,>:4]"),
      "PYTORCH_CUDA_ALLOC_CONF='roundup_power2_divisions:[256:1,>:4],expandable_segments:True'");
  EXPECT_EQ(Assignment("PYTORCH_ALLOC_CONF", "max_split_size_mb:64", true),
            "where the job sets it, os.environ[\"PYTORCH_ALLOC_CONF\"] = "
            "\"max_split_size_mb:64,expandable_segments:True\"");
}

TEST(Format, EveryKindOfFixHasItsOwnName) {
  std::set<std::string_view> names;
  const int last = static_cast<int>(FixKind::kProgramAdvice);
  for (int kind = 0; kind <= last; ++kind) names.insert(NameOf(static_cast<FixKind>(kind)));
  EXPECT_EQ(names.size(), last + 1);
  EXPECT_FALSE(names.contains(""));
}

TEST(Format, ColorFollowsTheRoleOfALineAndNotItsWords) {
  const Lines lines = {"Out of memory, says the job", Indented({Role::kWarning, "Leak", ": \x1b"})};
  EXPECT_EQ(JoinLines(lines, true),
            "Out of memory, says the job\n  \x1b[1;33mLeak\x1b[0m: \\x1b\n");
}

}  // namespace
}  // namespace vramtrace
