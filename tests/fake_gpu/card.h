#ifndef VRAMTRACE_TESTS_FAKE_GPU_CARD_H_
#define VRAMTRACE_TESTS_FAKE_GPU_CARD_H_

#include <cstdint>

// Each device's capacity, shared by all processes with the same FAKE_GPU_STATE file. What a process
// holds comes back when it dies. Callers serialise their own threads.
namespace fake_gpu::card {

bool Take(int device, uint64_t bytes);
void Give(int device, uint64_t bytes);
uint64_t FreeBytes(int device);

}  // namespace fake_gpu::card

#endif  // VRAMTRACE_TESTS_FAKE_GPU_CARD_H_
