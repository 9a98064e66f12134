#ifndef VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_PICKLE_H_
#define VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_PICKLE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "tools/import/snapshot/arena.h"
#include "trace_format/bytes.h"
#include "trace_format/read/input_file.h"

// Python's pickle format, protocols 2 to 5, as plain data. A pickle that names a class or a
// function is refused.
namespace vramtrace::pickle {

inline constexpr uint64_t kMaxFileBytes = 16 * kGiB;
inline constexpr uint64_t kMaxDecodedBytes = 4 * kGiB;
inline constexpr uint64_t kMaxTextBytes = 16 * kMiB;
inline constexpr size_t kMaxNesting = 1000;
inline constexpr size_t kMaxLooseValues = size_t{1} << 20;  // Read, but in no container yet.

// One word, valid for as long as its Document. Asking for the wrong type gives nothing. Equal texts
// are equal values, and lists that were built alike share their items.
class Value {
 public:
  Value() = default;

  bool is_list() const { return tag() == kList; }  // Or a tuple, or a set.
  bool is_dict() const { return tag() == kDict; }

  // Modulo 2^64. False and True are 0 and 1.
  std::optional<uint64_t> integer() const {
    if (tag() == kSmallInteger) return static_cast<int64_t>(word_) >> kTagBits;
    return tag() == kLargeInteger ? std::optional(*As<uint64_t>()) : std::nullopt;
  }
  double real() const { return tag() == kReal ? *As<double>() : 0; }
  std::string_view text() const { return tag() == kText ? *As<std::string_view>() : ""; }
  std::span<const Value> items() const {
    if (!is_list()) return {};
    return {As<Container>()->items, As<Container>()->size};
  }

  // Only the first keys are searched, which bounds the work on a dictionary that is no record.
  Value operator[](Value key) const {
    constexpr uint32_t kMaxFields = 64;
    if (!is_dict() || key == Value()) return {};
    const Container& dict = *As<Container>();
    for (uint32_t i = 0; i < dict.size && i < kMaxFields; ++i) {
      if (dict.keys[i] == key) return dict.items[i];
    }
    return {};
  }

  bool operator==(const Value&) const = default;
  uint64_t identity() const { return word_; }

 private:
  friend class Decoder;

  enum Tag : uint8_t { kNone, kSmallInteger, kLargeInteger, kReal, kText, kList, kDict };
  static constexpr int kTagBits = 3;
  static constexpr uint64_t kTagMask = (1 << kTagBits) - 1;

  struct Container {
    Value* items = nullptr;
    Value* keys = nullptr;
    uint32_t size = 0;
    uint32_t capacity = 0;  // Zero while its arrays may be shared.
  };

  Value(Tag tag, uint64_t payload) : word_(payload | tag) {}
  Value(Tag tag, const void* object) : Value(tag, reinterpret_cast<uint64_t>(object)) {}

  Tag tag() const { return static_cast<Tag>(word_ & kTagMask); }
  template <typename Object>
  Object* As() const {
    return reinterpret_cast<Object*>(word_ & ~kTagMask);
  }

  uint64_t word_ = 0;
};

class Document {
 public:
  static bool Starts(std::string_view head);
  static absl::StatusOr<std::unique_ptr<Document>> Read(InputFile& file);

  Value root() const { return root_; }
  // None if the pickle holds no such text.
  Value Text(std::string_view text) const;
  uint64_t dictionaries() const { return dictionaries_; }

 private:
  friend class Decoder;

  Arena arena_;
  // Abseil hashes its own views much faster than the standard's.
  absl::flat_hash_map<absl::string_view, Value> texts_;
  Value root_;
  uint64_t dictionaries_ = 0;
};

}  // namespace vramtrace::pickle

#endif  // VRAMTRACE_TOOLS_IMPORT_SNAPSHOT_PICKLE_H_
