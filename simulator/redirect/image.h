#ifndef VRAMTRACE_SIMULATOR_REDIRECT_IMAGE_H_
#define VRAMTRACE_SIMULATOR_REDIRECT_IMAGE_H_

#include <link.h>

#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#pragma GCC visibility push(hidden)
namespace fake_gpu {

using Functions = std::map<std::string_view, uintptr_t>;

// A program or library, as it lies in memory.
class Image {
 public:
  static Image Around(const void* address);

  std::string_view path() const { return path_; }
  std::string_view FileName() const { return path_.substr(path_.rfind('/') + 1); }
  uint64_t LoadedBytes() const;

  // The loaded segments that have all these PF_ flags.
  std::vector<std::string_view> Segments(unsigned flags) const;
  bool ImportsOrExports(std::string_view symbol) const;
  Functions ExportedFunctions() const;
  // Sorted. They come from the unwind table, which stripping leaves.
  std::vector<uintptr_t> FunctionStarts() const;

 private:
  uintptr_t SegmentAddress(unsigned type) const;
  uintptr_t Dynamic(int64_t tag) const;
  size_t SymbolCount() const;

  std::string_view path_;
  uintptr_t base_ = 0;
  std::span<const Elf64_Phdr> segments_;
};

// The entry points of a static CUDA runtime in the image, stripped or not.
Functions FindStaticRuntime(const Image& image);

}  // namespace fake_gpu
#pragma GCC visibility pop

#endif  // VRAMTRACE_SIMULATOR_REDIRECT_IMAGE_H_
