#include "member/common/net/file_watch.h"

#include <sys/stat.h>

namespace quorate::net {

FileWatch::FileWatch(std::vector<std::string> paths) : paths_(std::move(paths)) {
  std::erase(paths_, "");
}

absl::Status FileWatch::Refresh(absl::FunctionRef<absl::Status()> load) {
  const std::string stamp = Stamp();
  if (stamp == loaded_) return absl::OkStatus();
  absl::Status status = load();
  if (status.ok()) loaded_ = stamp;
  return std::exchange(reported_, stamp) == stamp ? absl::OkStatus() : std::move(status);
}

std::string FileWatch::Stamp() const {
  std::string stamp = "files";
  for (const std::string& path : paths_) {
    // It stays zero for a missing file.
    struct stat file = {};
    stat(path.c_str(), &file);
    stamp += fmt::format(" {}:{}:{}:{}.{}", file.st_dev, file.st_ino, file.st_size,
                         file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
  }
  return stamp;
}

}  // namespace quorate::net
