// A preload under which every file appears to be on NFS.
#include <linux/magic.h>
#include <sys/statfs.h>

extern "C" int fstatfs(int /*descriptor*/, struct statfs* system) noexcept {
  *system = {};
  system->f_type = NFS_SUPER_MAGIC;
  return 0;
}
