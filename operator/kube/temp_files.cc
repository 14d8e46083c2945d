#include "operator/kube/temp_files.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "member/common/base/check.h"
#include "member/common/base/disk.h"

namespace quorate::kube {

MemoryFile::MemoryFile(const std::string& content)
    : descriptor_(memfd_create("quorate", MFD_CLOEXEC)) {
  QUORATE_CHECK(write(descriptor_, content.data(), content.size()) == std::ssize(content),
                "cannot make a file in memory: errno={}", errno);
}

MemoryFile::~MemoryFile() { close(descriptor_); }

std::string MemoryFile::path() const {
  return fmt::format("/proc/{}/fd/{}", getpid(), descriptor_);
}

std::string MemoryFile::Read() const { return SystemDisk().Read(path()).value_or(""); }

absl::StatusOr<std::unique_ptr<PrivateFolder>> PrivateFolder::Create() {
  std::error_code error;
  std::string path = std::filesystem::temp_directory_path(error) / "quorate-XXXXXX";
  if (!error && mkdtemp(path.data()) == nullptr) error.assign(errno, std::generic_category());
  if (error) {
    return absl::FailedPreconditionError(
        fmt::format("cannot make a temporary folder: {}; set TMPDIR to one that you can write to",
                    error.message()));
  }
  return std::unique_ptr<PrivateFolder>(new PrivateFolder(std::move(path)));
}

PrivateFolder::~PrivateFolder() { SystemDisk().Remove(path_).IgnoreError(); }

}  // namespace quorate::kube
