#include "tests/fake_gpu/card.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "tests/fake_gpu/settings.h"

namespace fake_gpu::card {
namespace {

constexpr int kMaxProcesses = 1024;

struct Table {
  int slots_ever_used;
  std::array<std::array<uint64_t, kMaxDevices>, kMaxProcesses> held;
};

// Byte N of the file is locked by the owner of slot N, and the byte after those guards the table.
// The kernel drops a process's locks when it dies.
class Shared {
 public:
  Shared() {
    const char* path = std::getenv("FAKE_GPU_STATE");
    file_ = path != nullptr ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)
                            : memfd_create("fake-gpu", MFD_CLOEXEC);
    void* memory = ftruncate(file_, sizeof(Table)) == 0
                       ? mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED) Die();
    table_ = static_cast<Table*>(memory);
  }

  template <typename Action>
  auto WithOwnSlot(Action action) {
    Lock(F_SETLKW, F_WRLCK, kMaxProcesses);
    if (pid_ != getpid()) Claim();
    const auto result = action(table_->held[slot_]);
    Lock(F_SETLK, F_UNLCK, kMaxProcesses);
    return result;
  }

  uint64_t Used(int device) const {
    uint64_t used = 0;
    for (int slot = 0; slot < table_->slots_ever_used; ++slot) {
      if (slot == slot_ || Lock(F_GETLK, F_WRLCK, slot) == F_WRLCK)
        used += table_->held[slot][device];
    }
    return used;
  }

 private:
  [[noreturn]] static void Die() {
    perror("fake GPU");
    std::abort();
  }

  // Returns the lock's type, or -1 on failure.
  int Lock(int command, short type, int byte) const {
    struct flock lock {};
    lock.l_type = type;
    lock.l_start = byte;
    lock.l_len = 1;
    return TEMP_FAILURE_RETRY(fcntl(file_, command, &lock)) == 0 ? lock.l_type : -1;
  }

  void Claim() {
    pid_ = getpid();
    for (slot_ = 0; Lock(F_SETLK, F_WRLCK, slot_) < 0;) {
      if (++slot_ == kMaxProcesses) Die();
    }
    table_->held[slot_] = {};
    if (slot_ >= table_->slots_ever_used) table_->slots_ever_used = slot_ + 1;
  }

  int file_;
  Table* table_;
  pid_t pid_ = 0;
  int slot_ = 0;
};

Shared& TheCard() {
  static Shared shared;
  return shared;
}

}  // namespace

bool Take(int device, uint64_t bytes) {
  return TheCard().WithOwnSlot([&](auto& held) {
    const bool fits = bytes <= Capacity() - TheCard().Used(device);
    if (fits) held[device] += bytes;
    return fits;
  });
}

void Give(int device, uint64_t bytes) {
  TheCard().WithOwnSlot([&](auto& held) { return held[device] -= bytes; });
}

uint64_t FreeBytes(int device) {
  return TheCard().WithOwnSlot([&](auto& /*held*/) { return Capacity() - TheCard().Used(device); });
}

}  // namespace fake_gpu::card
