// A library for LD_PRELOAD that stands for a disk which hangs. While the file that
// QUORATE_HANG_WHILE names exists, every sync of the process waits, and adds a byte to that file as
// proof. Unlike a frozen file system, it leaves nothing to undo, and the process can be killed.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

namespace {

int SyncWhenAllowed(long call, int descriptor) {
  static const char* const path = std::getenv("QUORATE_HANG_WHILE");
  const int proof = path == nullptr ? -1 : open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (proof >= 0) {
    if (write(proof, ".", 1) != 1) std::abort();
    close(proof);
    while (access(path, F_OK) == 0) usleep(2000);
  }
  return static_cast<int>(syscall(call, descriptor));
}

}  // namespace

extern "C" int fsync(int descriptor) { return SyncWhenAllowed(SYS_fsync, descriptor); }
extern "C" int fdatasync(int descriptor) { return SyncWhenAllowed(SYS_fdatasync, descriptor); }
