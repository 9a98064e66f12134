#include "tools/symbols/native_names.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace vramtrace {
namespace {

using ByOffset = std::multimap<uint64_t, proto::Symbol>;
template <typename Type>
using Allocated = std::unique_ptr<Type, decltype(&std::free)>;
using ElfFile = std::unique_ptr<Elf, decltype(&elf_end)>;

ElfFile OpenModule(const std::string& path) {
  std::error_code absent;
  const int file = std::filesystem::is_regular_file(path, absent)
                       ? open(path.c_str(), O_RDONLY | O_CLOEXEC)
                       : -1;
  elf_version(EV_CURRENT);
  ElfFile elf(elf_begin(file, ELF_C_READ_MMAP, nullptr), elf_end);
  close(file);
  return elf;
}

std::string_view BuildIdOf(Elf* elf) {
  const void* id = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
  return size > 0 ? std::string_view(static_cast<const char*>(id), size) : std::string_view();
}

std::string Demangled(const char* name) {
  const Allocated<char> plain(abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
  constexpr size_t kLongest = 1024;
  // The demangler would read a C function named `f` as the type float.
  const bool is_mangled = plain && std::string_view(name).starts_with("_Z");
  return std::string(std::string_view(is_mangled ? plain.get() : name).substr(0, kLongest));
}

// One pass over the table serves all frames; a framework's has hundreds of thousands of symbols.
void AddFunctions(Elf* elf, ByOffset& frames) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header{};
    gelf_getshdr(section, &header);
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* table = elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int index = 0; gelf_getsym(table, index, &symbol) != nullptr; ++index) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
      for (auto frame = frames.lower_bound(symbol.st_value);
           frame != frames.end() && frame->first - symbol.st_value < symbol.st_size; ++frame) {
        const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (name != nullptr && frame->second.function().empty()) {
          frame->second.set_function(Demangled(name));
        }
      }
    }
  }
}

// Where code was inlined, this is the line in the function that the symbol table names.
void AddLine(Dwarf* dwarf, uint64_t offset, proto::Symbol& symbol) {
  Dwarf_Die unit{};
  if (dwarf_addrdie(dwarf, offset, &unit) == nullptr) return;
  Dwarf_Line* found = dwarf_getsrc_die(&unit, offset);
  const char* file = dwarf_linesrc(found, nullptr, nullptr);
  int line = 0;
  if (file == nullptr || dwarf_lineno(found, &line) != 0) return;

  Dwarf_Die* scopes = nullptr;
  int count = dwarf_getscopes(&unit, offset, &scopes);
  const Allocated<Dwarf_Die> innermost(count > 0 ? std::exchange(scopes, nullptr) : nullptr,
                                       std::free);
  count = innermost ? dwarf_getscopes_die(innermost.get(), &scopes) : 0;
  const Allocated<Dwarf_Die> enclosing(count > 0 ? scopes : nullptr, std::free);
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  for (Dwarf_Die& scope : std::span(enclosing.get(), std::max(count, 0))) {
    Dwarf_Attribute attribute{};
    Dwarf_Word call_file = 0;
    Dwarf_Word call_line = 0;
    if (dwarf_formudata(dwarf_attr(&scope, DW_AT_call_file, &attribute), &call_file) != 0 ||
        dwarf_formudata(dwarf_attr(&scope, DW_AT_call_line, &attribute), &call_line) != 0) {
      continue;
    }
    if (const char* caller = dwarf_filesrc(files, call_file, nullptr, nullptr)) {
      file = caller;
      line = static_cast<int>(call_line);
    }
  }
  symbol.set_file(file);
  symbol.set_line(line);
}

}  // namespace

std::vector<proto::Symbol> LookUpNativeNames(const Catalog& catalog, bool just_ran) {
  std::map<std::pair<std::string, std::string>, ByOffset> modules;
  FrameId id = 0;
  for (const proto::Frame& frame : catalog.frames()) {
    ++id;
    if (frame.native_offset() == 0 || catalog.SymbolOf(frame) != nullptr) continue;
    modules[{frame.file(), frame.build_id()}]
        .emplace(frame.native_offset(), proto::Symbol())
        ->second.set_frame(id);
  }

  std::vector<proto::Symbol> symbols;
  for (auto& [module, frames] : modules) {
    const auto& [path, build_id] = module;
    if (build_id.empty() && !just_ran) continue;
    const ElfFile elf = OpenModule(path);
    if (!elf || BuildIdOf(elf.get()) != build_id) continue;
    AddFunctions(elf.get(), frames);
    const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(
        dwarf_begin_elf(elf.get(), DWARF_C_READ, nullptr), dwarf_end);
    for (auto& [offset, symbol] : frames) {
      if (dwarf) AddLine(dwarf.get(), offset, symbol);
      symbols.push_back(std::move(symbol));
    }
  }
  return symbols;
}

}  // namespace vramtrace
