// Preloading replaces only the calls that the loader binds. This catches the others, by writing a
// jump over the real function: calls into a static runtime, and dlsym on NVIDIA's own libraries.
#include <cupti_result.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "simulator/redirect/image.h"

namespace fake_gpu {
namespace {

void WriteJump(uintptr_t from, uintptr_t to) {
  // movabs rax, to; jmp rax
  std::array<uint8_t, 12> code{0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0};
  std::memcpy(&code[2], &to, sizeof to);
  const uintptr_t page = from - from % getpagesize();
  const auto protect = [&](int access) {
    if (mprotect(reinterpret_cast<void*>(page), from + code.size() - page, access) == 0) return;
    perror("fake GPU");
    std::abort();
  };
  protect(PROT_READ | PROT_WRITE | PROT_EXEC);
  std::memcpy(reinterpret_cast<void*>(from), code.data(), code.size());
  protect(PROT_READ | PROT_EXEC);
}

// The targets come from our own symbol table, so that no interposer stands in between.
void Redirect(const Functions& real) {
  static const auto& fakes =
      *new Functions(Image::Around(reinterpret_cast<void*>(&WriteJump)).ExportedFunctions());
  for (const auto& [name, address] : real) {
    if (!name.starts_with("cu") && !name.starts_with("__cuda")) continue;
    auto fake = fakes.find(name);
    if (fake == fakes.end() && (name.ends_with("_ptsz") || name.ends_with("_ptds"))) {
      fake = fakes.find(name.substr(0, name.rfind('_')));
    }
    if (fake != fakes.end()) WriteJump(address, fake->second);
  }
}

int RefuseCuptiCall() { return CUPTI_ERROR_NOT_INITIALIZED; }

int DescribeCuptiResult(int /*result*/, const char** text) {
  *text = "CUPTI does not run on the fake GPU";
  return CUPTI_SUCCESS;
}

// NVIDIA's CUPTI cannot start without the driver's private tables, and 13.2 then overflows its
// stack in whichever function was called.
void DisarmCupti(const Functions& real) {
  for (const auto& [name, address] : real) {
    if (name == "cuptiGetResultString" || name == "cuptiGetErrorMessage") {
      WriteJump(address, reinterpret_cast<uintptr_t>(&DescribeCuptiResult));
    } else if (name.starts_with("cupti")) {
      WriteJump(address, reinterpret_cast<uintptr_t>(&RefuseCuptiCall));
    }
  }
}

bool IsFromNvidiaWheel(const Image& image) {
  return image.path().find("/nvidia/") != std::string_view::npos;
}

bool IsStoodInFor(const Image& image) {
  constexpr std::array kLibraries{"libcublas.so", "libcublasLt.so", "libcudart.so", "libcudnn.so"};
  return std::ranges::any_of(kLibraries,
                             [&](const char* name) { return image.FileName().starts_with(name); });
}

// Searching is slow, so NVIDIA's libraries and the frameworks' huge ones are passed over. Little
// but the runtime imports both these functions.
bool MayHoldStaticRuntime(const Image& image) {
  return image.LoadedBytes() < (64 << 20) && !IsFromNvidiaWheel(image) &&
         image.ImportsOrExports("dlmopen") && image.ImportsOrExports("mkfifo");
}

}  // namespace
}  // namespace fake_gpu

// Every program and library calls this profiling hook, if it exists, just before its constructors.
// Unlike a wrapper around dlopen, that changes nothing about how libraries are found.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" void __gmon_start__() {
  using namespace fake_gpu;
  const Image image = Image::Around(__builtin_return_address(0));
  if (IsStoodInFor(image)) {
    Redirect(image.ExportedFunctions());
  } else if (image.FileName().starts_with("libcupti.so") && IsFromNvidiaWheel(image)) {
    DisarmCupti(image.ExportedFunctions());
  } else if (MayHoldStaticRuntime(image)) {
    Redirect(FindStaticRuntime(image));
  }
}
