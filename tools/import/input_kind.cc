#include "tools/import/input_kind.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "tools/import/snapshot/pickle.h"
#include "trace_format/layout.h"

namespace vramtrace {
namespace {

struct Signature {
  std::string_view start;
  const char* message;
};

constexpr std::array kSignatures = std::to_array<Signature>({
    {"\x1f\x8b", "this is compressed with gzip; try `zcat FILE | vramtrace explain -`"},
    {"\x28\xb5\x2f\xfd", "this is compressed with zstd; try `zstdcat FILE | vramtrace explain -`"},
    {"\xfd\x37zXZ", "this is compressed with xz; try `xzcat FILE | vramtrace explain -`"},
    {"BZh9", "this is compressed with bzip2; try `bzcat FILE | vramtrace explain -`"},
    {"PK\x03\x04", "this is a zip archive or a torch.save file, not a log or a snapshot"},
    {"\x89PNG", "this is a picture; paste the error as text"},
    {"\xff\xd8\xff", "this is a picture; paste the error as text"},
    {"version https://git-lfs", "this is a Git LFS pointer; fetch the file with `git lfs pull`"},
});

// Random bytes have one such character in twelve. Zeros do not count: UTF-16 is full of them.
bool IsBinary(std::string_view head) {
  constexpr size_t kBytesPerControl = 25;
  const auto is_control = [](char c) {
    return (c > 0 && c < '\a') || (c > '\r' && c < ' ' && c != '\x1b');
  };
  const size_t characters = head.size() - std::ranges::count(head, '\0');
  const size_t controls = std::ranges::count_if(head, is_control);
  return characters == 0 || controls * kBytesPerControl > characters;
}

}  // namespace

absl::StatusOr<InputKind> KindOf(const InputFile& file) {
  const std::string head = file.Read(0, InputFile::kHeadBytes);
  if (head.size() < InputFile::kHeadBytes && absl::StripAsciiWhitespace(head).empty()) {
    return absl::InvalidArgumentError("the file is empty");
  }
  if (head.starts_with(kMagic)) return InputKind::kTrace;
  if (kMagic.starts_with(head)) return absl::InvalidArgumentError("the trace's header is cut off");
  if (pickle::Document::Starts(head)) return InputKind::kSnapshot;
  for (const Signature& signature : kSignatures) {
    if (head.starts_with(signature.start)) return absl::InvalidArgumentError(signature.message);
  }
  if (!head.starts_with("\xff\xfe") && !head.starts_with("\xfe\xff") && IsBinary(head)) {
    return absl::InvalidArgumentError("this is binary, and neither a trace nor a PyTorch snapshot");
  }
  return InputKind::kLog;
}

}  // namespace vramtrace
