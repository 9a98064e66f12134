#ifndef VRAMTRACE_TRACE_FORMAT_WRITE_FILE_H_
#define VRAMTRACE_TRACE_FORMAT_WRITE_FILE_H_

#include <sys/stat.h>
#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

namespace vramtrace {

[[noreturn]] inline void ThrowErrno(int error) {
  throw std::system_error(error, std::generic_category());
}

struct Unmap {
  size_t size = 0;
  void operator()(char* address) const;
};
using Mapping = std::unique_ptr<char, Unmap>;

// A file that is safe to write from inside someone else's process:
// - If the host closes our descriptor or reuses its number, the file is opened again.
// - It never takes the place of a closed standard stream, and never raises SIGXFSZ.
// - It holds a lock, which tells readers that it is in use. The lock belongs to our descriptor, so
//   the host may open and close the file without dropping it.
// Failures throw std::system_error.
class File {
 public:
  enum class Mode : uint8_t { kCreate, kExisting };
  // Opens a file that this process has no permission to. Returns a descriptor, or -1.
  using Opener = int (*)(const std::string& path, Mode mode);

  // Creating a file makes its folders too.
  File(std::string path, Mode mode, Opener if_forbidden = nullptr);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  // The system calls alone. Returns a descriptor, or -1 with errno set.
  static int OpenPath(const std::string& path, Mode mode);
  // A forked child would otherwise hold its parent's locks, and keep replaced files on disk.
  static void CloseAllInChild() noexcept;

  std::string Read(uint64_t offset, size_t size);
  void Write(uint64_t offset, std::string_view bytes);
  void Truncate(uint64_t size);
  // Takes disk space for the range, if it can.
  void Preallocate(uint64_t offset, uint64_t size);

  // Renames `other` to this file's name, and swaps the two.
  void ReplaceWith(File& other);
  bool IsDeleted();
  // Closes a file that has lost its name. Freeing a large one can wait seconds for the disk, so a
  // thread does that, and then ends.
  void Discard() noexcept;

  uint64_t size();
  uint64_t BytesOnDisk();
  // Nothing if the file system does not say.
  std::optional<uint64_t> FreeBytesOnDisk();

  // Reserves the range on disk first, so that stores to it cannot raise SIGBUS. Forked children do
  // not get the mapping.
  Mapping Map(uint64_t offset, size_t size);

  // False on network file systems, where a mapping can stall or fault, and on copy-on-write ones,
  // where reserving space does not cover rewriting it.
  bool IsSafeToMap();

  const std::string& path() const { return path_; }

 private:
  void Open(Mode mode);
  void Close() noexcept;
  bool OwnsDescriptor() const;
  int Descriptor();
  struct stat Status();

  std::string path_;
  Opener if_forbidden_;
  int descriptor_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

// From `ulimit -f`.
uint64_t LargestFileAllowed();

}  // namespace vramtrace

#endif  // VRAMTRACE_TRACE_FORMAT_WRITE_FILE_H_
