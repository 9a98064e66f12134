#include "simulator/redirect/image.h"

#include <algorithm>
#include <cstring>

namespace fake_gpu {

Image Image::Around(const void* address) {
  struct Search {
    uintptr_t address;
    Image image;
  } search{reinterpret_cast<uintptr_t>(address), {}};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* data) {
        auto& [wanted, image] = *static_cast<Search*>(data);
        const std::span segments(info->dlpi_phdr, info->dlpi_phnum);
        for (const Elf64_Phdr& segment : segments) {
          const uintptr_t offset = wanted - info->dlpi_addr - segment.p_vaddr;
          if (segment.p_type != PT_LOAD || offset >= segment.p_memsz) continue;
          image.path_ = info->dlpi_name;
          image.base_ = info->dlpi_addr;
          image.segments_ = segments;
          return 1;
        }
        return 0;
      },
      &search);
  return search.image;
}

uint64_t Image::LoadedBytes() const {
  uint64_t bytes = 0;
  for (const Elf64_Phdr& segment : segments_)
    bytes += segment.p_type == PT_LOAD ? segment.p_filesz : 0;
  return bytes;
}

std::vector<std::string_view> Image::Segments(unsigned flags) const {
  std::vector<std::string_view> found;
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & flags) != flags) continue;
    found.emplace_back(reinterpret_cast<const char*>(base_ + segment.p_vaddr), segment.p_filesz);
  }
  return found;
}

uintptr_t Image::SegmentAddress(unsigned type) const {
  const auto segment = std::ranges::find(segments_, type, &Elf64_Phdr::p_type);
  return segment == segments_.end() ? 0 : base_ + segment->p_vaddr;
}

// The loader has already made the entries that are addresses absolute.
uintptr_t Image::Dynamic(int64_t tag) const {
  const auto* entry = reinterpret_cast<const Elf64_Dyn*>(SegmentAddress(PT_DYNAMIC));
  for (; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_ptr;
  }
  return 0;
}

bool Image::ImportsOrExports(std::string_view symbol) const {
  const auto* names = reinterpret_cast<const char*>(Dynamic(DT_STRTAB));
  return names != nullptr &&
         memmem(names, Dynamic(DT_STRSZ), symbol.data(), symbol.size()) != nullptr;
}

size_t Image::SymbolCount() const {
  if (const auto* table = reinterpret_cast<const uint32_t*>(Dynamic(DT_HASH))) return table[1];
  const auto* table = reinterpret_cast<const uint32_t*>(Dynamic(DT_GNU_HASH));
  if (table == nullptr) return 0;
  // The last symbol ends the chain that starts last.
  const uint32_t first_hashed = table[1];
  const std::span buckets(table + 4 + size_t{2} * table[2], table[0]);
  const uint32_t* chains = buckets.data() + buckets.size();
  uint32_t last = std::ranges::max(buckets);
  if (last < first_hashed) return first_hashed;
  while ((chains[last - first_hashed] & 1) == 0) ++last;
  return last + 1;
}

Functions Image::ExportedFunctions() const {
  const auto* names = reinterpret_cast<const char*>(Dynamic(DT_STRTAB));
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(Dynamic(DT_SYMTAB));
  Functions functions;
  if (names == nullptr || symbols == nullptr) return functions;
  for (const Elf64_Sym& symbol : std::span(symbols, SymbolCount())) {
    if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
    functions.emplace(names + symbol.st_name, base_ + symbol.st_value);
  }
  return functions;
}

std::vector<uintptr_t> Image::FunctionStarts() const {
  // Version 1, with every field in 32 bits and the table relative to the header.
  constexpr int32_t kUsualEncodings = 0x3b031b01;
  const uintptr_t header = SegmentAddress(PT_GNU_EH_FRAME);
  const auto* words = reinterpret_cast<const int32_t*>(header);
  std::vector<uintptr_t> starts;
  if (words == nullptr || words[0] != kUsualEncodings) return starts;
  starts.reserve(words[2]);
  for (ptrdiff_t i = 0; i < words[2]; ++i) starts.push_back(header + words[3 + 2 * i]);
  return starts;
}

}  // namespace fake_gpu
