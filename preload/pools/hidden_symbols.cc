#include "preload/pools/hidden_symbols.h"

#include <elf.h>

#include "preload/peek.h"
#include "preload/read_file.h"

namespace vramtrace::preload {
namespace {

// Builds with debug information stay well below this.
constexpr size_t kMaxLibraryBytes = size_t{128} << 20;

std::string_view Slice(std::string_view bytes, size_t offset, size_t size) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view();
}

// All zero if it does not lie within `bytes`.
template <typename Record>
Record RecordAt(std::string_view bytes, size_t offset) {
  const std::string_view slice = Slice(bytes, offset, sizeof(Record));
  return slice.size() == sizeof(Record) ? Peek<Record>(slice.data(), 0) : Record{};
}

}  // namespace

HiddenSymbols::HiddenSymbols(const Module& module)
    : load_bias_(module.load_bias), file_(ReadFile(module.path, kMaxLibraryBytes)) {
  const auto header = RecordAt<Elf64_Ehdr>(file_, 0);
  const auto section = [&](size_t index) {
    return RecordAt<Elf64_Shdr>(file_, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr table = section(index);
    if (table.sh_type != SHT_SYMTAB) continue;
    const Elf64_Shdr names = section(table.sh_link);
    symbols_ = Slice(file_, table.sh_offset, table.sh_size);
    names_ = Slice(file_, names.sh_offset, names.sh_size);
  }
}

HiddenSymbols::Symbol HiddenSymbols::Find(std::string_view prefix) const {
  for (size_t offset = 0; offset < symbols_.size(); offset += sizeof(Elf64_Sym)) {
    const auto symbol = RecordAt<Elf64_Sym>(symbols_, offset);
    const std::string_view name = Slice(names_, symbol.st_name, std::string_view::npos);
    if (name.starts_with(prefix) && name.find('\0') < name.find('.')) {
      return {reinterpret_cast<void*>(load_bias_ + symbol.st_value), symbol.st_size};
    }
  }
  return {};
}

}  // namespace vramtrace::preload
