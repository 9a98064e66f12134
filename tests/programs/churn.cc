// churn COUNTER THREADS: allocates and frees until it is killed. The first eight bytes of the file
// COUNTER always hold how many calls have returned.
#include <fcntl.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "tests/programs/context.h"

namespace {

[[noreturn]] void Churn(std::atomic_ref<uint64_t> returned) {
  UseFirstDevice();
  for (size_t round = 0;; ++round) {
    CUdeviceptr address = 0;
    Expect(cuMemAlloc(&address, 1 + round * 7919 % 100'000));
    ++returned;
    Expect(cuMemFree(address));
    ++returned;
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  void* counter =
      mmap(nullptr, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
  if (counter == MAP_FAILED) return 2;
  std::vector<std::jthread> threads(std::strtoul(argv[2], nullptr, 10));
  for (std::jthread& thread : threads) {
    thread = std::jthread(Churn, std::atomic_ref(*static_cast<uint64_t*>(counter)));
  }
}
