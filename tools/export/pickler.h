#ifndef VRAMTRACE_TOOLS_EXPORT_PICKLER_H_
#define VRAMTRACE_TOOLS_EXPORT_PICKLER_H_

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "tools/base/pickle_opcodes.h"
#include "tools/export/buffer.h"

namespace vramtrace::exports {

// Writes a Python pickle, one instruction at a time. It keeps to those that the unpickler in
// PyTorch's MemoryViz.js knows.
class Pickler {
 public:
  using Memo = uint32_t;

  explicit Pickler(Buffer& out) : out_(out) {}

  void Put(pickle::Opcode op) { Put(op, 0, 0); }

  void Integer(uint64_t number) {
    if (number <= UINT8_MAX) return Put(pickle::kBinInt1, number, 1);
    if (number <= INT32_MAX) return Put(pickle::kBinInt, number, sizeof(int32_t));
    const size_t bytes = std::bit_width(number) / 8 + 1;  // With room for the sign.
    Put(pickle::kLong1, bytes, 1);
    char* at = out_.Room(sizeof number + 1);
    std::memcpy(at, &number, sizeof number);
    at[sizeof number] = 0;
    out_.Commit(at + bytes);
  }

  // It has to be valid UTF-8.
  void Text(std::string_view text) {
    Put(pickle::kBinUnicode, text.size(), sizeof(uint32_t));
    out_.Append(text);
  }

  // Lets Recall give the last value again.
  Memo Remember() {
    Put(pickle::kMemoize, 0, 0);
    return memos_++;
  }
  void Recall(Memo memo) {
    memo <= UINT8_MAX ? Put(pickle::kBinGet, memo, 1) : Put(pickle::kLongBinGet, memo, sizeof memo);
  }

 private:
  // Arguments are little-endian, as the host is.
  void Put(pickle::Opcode op, uint64_t argument, size_t bytes) {
    char* at = out_.Room(1 + sizeof argument);
    *at = static_cast<char>(op);
    std::memcpy(at + 1, &argument, sizeof argument);
    out_.Commit(at + 1 + bytes);
  }

  Buffer& out_;
  Memo memos_ = 0;
};

}  // namespace vramtrace::exports

#endif  // VRAMTRACE_TOOLS_EXPORT_PICKLER_H_
