// forks COUNT: while one thread allocates, forks children that only load a library, as an import
// does. Prints how many hung.
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

int main(int argc, char** argv) {
  if (argc != 2 || cuInit(0) != CUDA_SUCCESS) return 2;
  std::atomic<bool> has_started = false;
  std::thread([&has_started] {
    for (CUdeviceptr address = 0;; has_started = true) {
      // At each retain the recorder asks the loader what is new.
      CUcontext context = nullptr;
      cuDevicePrimaryCtxRetain(&context, 0);
      cuCtxSetCurrent(context);
      cuMemAlloc(&address, 1 << 20);
      cuMemFree(address);
    }
  }).detach();
  while (!has_started) std::this_thread::yield();

  int hung = 0;
  for (long left = std::strtol(argv[1], nullptr, 10); left > 0 && hung == 0; --left) {
    if (fork() == 0) {
      alarm(30);
      _exit(dlopen("libresolv.so.2", RTLD_NOW) == nullptr ? 1 : 0);
    }
    int status = 0;
    wait(&status);
    hung += status != 0 ? 1 : 0;
  }
  std::printf("%d\n", hung);
  _exit(std::fflush(stdout));
}
