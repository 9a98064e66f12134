#ifndef VRAMTRACE_TOOLS_SYMBOLS_ELF_FILE_H_
#define VRAMTRACE_TOOLS_SYMBOLS_ELF_FILE_H_

#include <elf.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "trace_format/read/input_file.h"

namespace vramtrace {

// The sections of a program or library on disk. A damaged file yields less, but never a fault.
class ElfFile {
 public:
  // Empty unless `path` is a regular file in 64-bit ELF.
  static std::optional<ElfFile> Open(const std::string& path);

  // Empty if it has none.
  std::string BuildId() const;
  bool HasDebugInfo() const;
  bool IsPositionIndependent() const { return header_.e_type == ET_DYN; }

  // A name is read only when `name` is called, since a framework has hundreds of thousands.
  using Visitor =
      std::function<void(uint64_t start, uint64_t size, const std::function<std::string()>& name)>;
  void ForEachFunction(const Visitor& visit) const;

 private:
  ElfFile(InputFile file, const Elf64_Ehdr& header);

  std::string StringAt(size_t section, uint64_t offset) const;

  InputFile file_;
  Elf64_Ehdr header_;
  std::vector<Elf64_Shdr> sections_;
};

}  // namespace vramtrace

#endif  // VRAMTRACE_TOOLS_SYMBOLS_ELF_FILE_H_
