#include "trace_format/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <vector>

#include "trace_format/layout.h"

namespace vramtrace {
namespace {

absl::Status LastError() { return absl::UnavailableError(std::strerror(errno)); }

// Stops early if the input is no trace, since it may be endless.
bool CopyTrace(FILE* from, FILE* to) {
  std::vector<char> buffer(size_t{1} << 16);
  for (bool first = true; feof(from) == 0; first = false) {
    const size_t size = fread(buffer.data(), 1, buffer.size(), from);
    if (ferror(from) != 0 || fwrite(buffer.data(), 1, size, to) != size) return false;
    if (first && !std::string_view(buffer.data(), size).starts_with(kMagic)) break;
  }
  return fflush(to) == 0;
}

}  // namespace

absl::StatusOr<InputFile> InputFile::Open(const std::string& path) {
  InputFile input(path == "-" ? fdopen(dup(STDIN_FILENO), "r") : fopen(path.c_str(), "re"));
  struct stat status {};
  if (!input.file_ || fstat(fileno(input.file_.get()), &status) != 0) return LastError();
  if (S_ISREG(status.st_mode)) return input;
  InputFile copy(tmpfile());
  if (!copy.file_ || !CopyTrace(input.file_.get(), copy.file_.get())) return LastError();
  return copy;
}

std::string InputFile::Read(uint64_t offset, size_t size) const {
  const int descriptor = fileno(file_.get());
  struct stat status {};
  if (fstat(descriptor, &status) != 0 || offset >= static_cast<uint64_t>(status.st_size)) return {};
  std::string bytes(std::min<uint64_t>(size, status.st_size - offset), '\0');
  size_t filled = 0;
  while (filled < bytes.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(
        descriptor, &bytes[filled], bytes.size() - filled, static_cast<off_t>(offset + filled)));
    if (count <= 0) break;
    filled += count;
  }
  bytes.resize(filled);
  return bytes;
}

bool InputFile::IsLocked() const {
  struct flock lock {};
  lock.l_type = F_RDLCK;
  // Unlike F_GETLK, this also reports a lock that this process holds.
  return fcntl(fileno(file_.get()), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace vramtrace
