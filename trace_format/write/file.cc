#include "trace_format/write/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>
#include <thread>
#include <utility>

#include "trace_format/write/no_cancel.h"

namespace vramtrace {
namespace {

template <typename Result>
Result Check(Result result) {
  if (result < 0) ThrowErrno(errno);
  return result;
}

void CheckSizeLimit(uint64_t size) {
  if (size > LargestFileAllowed()) ThrowErrno(EFBIG);
}

void MakeFoldersOf(const std::string& path) {
  for (size_t end = 0; (end = path.find('/', end + 1)) != std::string::npos;) {
    mkdir(path.substr(0, end).c_str(), 0755);  // Creating the file reports any failure.
  }
}

// The lowest free number may be one that the host has closed and will use again, such as a standard
// stream's. Numbers from 64 up would make the kernel grow its table, which stalls the thread.
int MoveAside(int descriptor) {
  constexpr int kUnusualNumber = 48;
  int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, kUnusualNumber);
  if (moved < 0 && descriptor > STDERR_FILENO) return descriptor;
  if (moved < 0) moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
  return Check(moved);
}

// A thread that is started meanwhile inherits the mask.
class BlockSignals {
 public:
  BlockSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  BlockSignals(const BlockSignals&) = delete;
  BlockSignals& operator=(const BlockSignals&) = delete;
  ~BlockSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

// A recorder has at most a trace, its spool and a replacement file open.
constinit std::array<std::atomic<File*>, 3> open_files{};

void ReplaceInOpenFiles(File* old, File* replacement) {
  for (std::atomic<File*>& slot : open_files) {
    if (File* expected = old; slot.compare_exchange_strong(expected, replacement)) return;
  }
}

}  // namespace

uint64_t LargestFileAllowed() {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

void Unmap::operator()(char* address) const { munmap(address, size); }

File::File(std::string path, Mode mode, Opener if_forbidden)
    : path_(std::move(path)), if_forbidden_(if_forbidden) {
  Open(mode);
  ReplaceInOpenFiles(nullptr, this);
}

File::~File() {
  Close();
  ReplaceInOpenFiles(this, nullptr);
}

void File::CloseAllInChild() noexcept {
  for (std::atomic<File*>& slot : open_files) {
    if (File* file = slot.exchange(nullptr)) file->Close();
  }
}

void File::Close() noexcept {
  const NoCancel no_cancel;
  if (OwnsDescriptor()) close(std::exchange(descriptor_, -1));
}

int File::OpenPath(const std::string& path, Mode mode) {
  if (mode == Mode::kCreate) MakeFoldersOf(path);
  const int creation = mode == Mode::kCreate ? O_CREAT | O_EXCL : 0;
  return open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | creation, 0600);
}

void File::Open(Mode mode) {
  const NoCancel no_cancel;
  int descriptor = OpenPath(path_, mode);
  if (descriptor < 0) {
    const int error = errno;
    // A folder that could not be made shows as a missing one.
    if (if_forbidden_ != nullptr && (error == EACCES || error == ENOENT)) {
      descriptor = if_forbidden_(path_, mode);
    }
    if (descriptor < 0) ThrowErrno(error);
  }
  descriptor = MoveAside(descriptor);
  struct stat status{};
  if (fstat(descriptor, &status) != 0 || (inode_ != 0 && status.st_ino != inode_)) {
    close(descriptor);
    ThrowErrno(ESTALE);
  }
  descriptor_ = descriptor;
  device_ = status.st_dev;
  inode_ = status.st_ino;

  // Some file systems have no locks; readers then go by the process id.
  struct flock lock{};
  lock.l_type = F_WRLCK;
  fcntl(descriptor_, F_OFD_SETLK, &lock);
}

bool File::OwnsDescriptor() const {
  struct stat status{};
  return fstat(descriptor_, &status) == 0 && status.st_dev == device_ && status.st_ino == inode_;
}

int File::Descriptor() {
  if (!OwnsDescriptor()) Open(Mode::kExisting);
  return descriptor_;
}

std::string File::Read(uint64_t offset, size_t size) {
  const NoCancel no_cancel;
  const int descriptor = Descriptor();
  std::string bytes(size, '\0');
  for (size_t filled = 0; filled < size;) {
    const ssize_t count = Check(TEMP_FAILURE_RETRY(
        pread(descriptor, &bytes[filled], size - filled, static_cast<off_t>(offset + filled))));
    if (count == 0) ThrowErrno(EIO);
    filled += count;
  }
  return bytes;
}

void File::ReplaceWith(File& other) {
  Check(rename(other.path_.c_str(), path_.c_str()));
  std::swap(descriptor_, other.descriptor_);
  std::swap(device_, other.device_);
  std::swap(inode_, other.inode_);
}

struct stat File::Status() {
  struct stat status{};
  Check(fstat(Descriptor(), &status));
  return status;
}

bool File::IsDeleted() { return Status().st_nlink == 0; }

// A mapping keeps the file until the thread drops it. A descriptor would do too, but by then the
// host might have closed it and reused its number.
void File::Discard() noexcept try {
  constexpr uint64_t kQuickToFree = uint64_t{1} << 20;
  if (BytesOnDisk() <= kQuickToFree) return Close();
  void* address = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, descriptor_, 0);
  Close();
  if (address == MAP_FAILED) return;
  madvise(address, 1, MADV_DONTFORK);
  const BlockSignals block_signals;
  std::thread([last = Mapping(static_cast<char*>(address), Unmap{1})] {}).detach();
} catch (const std::exception&) {
  Close();
}

uint64_t File::size() { return Status().st_size; }

void File::Write(uint64_t offset, std::string_view bytes) {
  const NoCancel no_cancel;
  CheckSizeLimit(offset + bytes.size());
  const int descriptor = Descriptor();
  while (!bytes.empty()) {
    const ssize_t written = Check(TEMP_FAILURE_RETRY(
        pwrite(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset))));
    bytes.remove_prefix(written);
    offset += written;
  }
}

void File::Truncate(uint64_t size) { Check(ftruncate(Descriptor(), static_cast<off_t>(size))); }

void File::Preallocate(uint64_t offset, uint64_t size) {
  const NoCancel no_cancel;
  fallocate(Descriptor(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
            static_cast<off_t>(size));
}

uint64_t File::BytesOnDisk() { return static_cast<uint64_t>(Status().st_blocks) * S_BLKSIZE; }

std::optional<uint64_t> File::FreeBytesOnDisk() {
  struct statfs system{};
  if (fstatfs(Descriptor(), &system) != 0 || system.f_blocks == 0) return std::nullopt;
  return system.f_bavail * (system.f_frsize != 0 ? system.f_frsize : system.f_bsize);
}

Mapping File::Map(uint64_t offset, size_t size) {
  const NoCancel no_cancel;
  CheckSizeLimit(offset + size);
  const int descriptor = Descriptor();
  const auto start = static_cast<off_t>(offset);
  int error = EINTR;
  while (error == EINTR) error = posix_fallocate(descriptor, start, static_cast<off_t>(size));
  if (error != 0) ThrowErrno(error);
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, start);
  if (address == MAP_FAILED) ThrowErrno(errno);
  madvise(address, size, MADV_DONTFORK);
  return {static_cast<char*>(address), Unmap{size}};
}

bool File::IsSafeToMap() {
  struct statfs system{};
  Check(fstatfs(Descriptor(), &system));
  return system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
         system.f_type == TMPFS_MAGIC || system.f_type == OVERLAYFS_SUPER_MAGIC;
}

}  // namespace vramtrace
