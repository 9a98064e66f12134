#ifndef VRAMTRACE_TOOLS_ALLOCATORS_MODEL_DEVICE_H_
#define VRAMTRACE_TOOLS_ALLOCATORS_MODEL_DEVICE_H_

#include <cstdint>
#include <map>
#include <optional>

#include "trace_format/bytes.h"

namespace vramtrace {

// What models of allocators get their memory from: so many bytes, and addresses to put them at.
class ModelDevice {
 public:
  // Drivers differ in the end from which they hand out addresses.
  explicit ModelDevice(bool descends = false) : descends_(descends) {}

  void set_room(uint64_t room) { room_ = room; }
  // Has every new range start at `address`, to follow a recording.
  void ForceAddress(uint64_t address) { forced_address_ = address; }

  bool Take(uint64_t bytes) {
    if (bytes > free()) return false;
    Charge(bytes);
    return true;
  }
  void Charge(uint64_t bytes) { taken_ += bytes; }
  void GiveBack(uint64_t bytes) { taken_ -= bytes; }

  uint64_t ReserveAddresses(uint64_t size);
  void FreeAddresses(uint64_t address, uint64_t size);

  uint64_t room() const { return room_; }
  uint64_t taken() const { return taken_; }
  uint64_t free() const { return SaturatingSub(room_, taken_); }

 private:
  static constexpr uint64_t kSpace = uint64_t{1} << 63;

  // Between an address and its distance from the end at which the driver starts; both ways.
  uint64_t Mirrored(uint64_t start, uint64_t size) const {
    return descends_ ? kSpace - start - size : start;
  }

  bool descends_;
  uint64_t room_ = 0;
  uint64_t taken_ = 0;
  std::optional<uint64_t> forced_address_;
  std::map<uint64_t, uint64_t> gaps_ = {{kSpace, 0}};  // Each one's start, by its end.
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_ALLOCATORS_MODEL_DEVICE_H_
