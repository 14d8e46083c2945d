// A library for LD_PRELOAD that simulates a hung disk. While the file that QUORATE_HANG_WHILE names
// exists, every sync of the process waits, and adds a byte to that file as proof. Unlike a frozen
// file system, it leaves nothing to undo, and the process can be killed.
//
// With QUORATE_HANG_READS, no file is in the page cache meanwhile, and reads by position wait too.
// With QUORATE_HANG_BELOW, only the syncs of files below that folder wait.
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

const char* SwitchPath() {
  static const char* const path = std::getenv("QUORATE_HANG_WHILE");
  return path;
}

bool ReadsHang() {
  return std::getenv("QUORATE_HANG_READS") != nullptr && access(SwitchPath(), F_OK) == 0;
}

void AwaitDisk() {
  const char* const path = SwitchPath();
  const int proof = path == nullptr ? -1 : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (proof < 0) return;
  if (write(proof, ".", 1) != 1) std::abort();
  close(proof);
  while (access(path, F_OK) == 0) usleep(2000);
}

bool IsOnHungDisk(int descriptor) {
  const char* const folder = std::getenv("QUORATE_HANG_BELOW");
  if (folder == nullptr) return true;
  const std::string link = "/proc/self/fd/" + std::to_string(descriptor);
  return std::filesystem::read_symlink(link).string().starts_with(std::string(folder) + "/");
}

int SyncWhenAllowed(long call, int descriptor) {
  if (IsOnHungDisk(descriptor)) AwaitDisk();
  return static_cast<int>(syscall(call, descriptor));
}

}  // namespace

extern "C" int fsync(int descriptor) { return SyncWhenAllowed(SYS_fsync, descriptor); }
extern "C" int fdatasync(int descriptor) { return SyncWhenAllowed(SYS_fdatasync, descriptor); }

extern "C" ssize_t pread(int descriptor, void* into, size_t count, off_t offset) {
  if (ReadsHang()) AwaitDisk();
  return syscall(SYS_pread64, descriptor, into, count, offset);
}

extern "C" ssize_t preadv2(int descriptor, const iovec* into, int count, off_t offset, int flags) {
  if (!ReadsHang() || (flags & RWF_NOWAIT) == 0) {
    return syscall(SYS_preadv2, descriptor, into, count, offset, 0, flags);
  }
  errno = EAGAIN;
  return -1;
}
