#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <vector>

#include "member/common/base/status.h"

namespace quorate::net {

// Reloads something when its source files change. It notices a file that is written in place or
// renamed over, and a symlink that points to a new file, which is how Kubernetes updates a mounted
// Secret.
class FileWatch {
 public:
  // Empty paths are left out.
  explicit FileWatch(std::vector<std::string> paths);

  // Calls `load`, unless it has succeeded with the files as they are now. A failure is returned
  // only once for each state of the files, but `load` is retried, because the cause may be outside
  // the files.
  absl::Status Refresh(absl::FunctionRef<absl::Status()> load);

 private:
  std::string Stamp() const;

  std::vector<std::string> paths_;
  std::string loaded_;
  std::string reported_;
};

}  // namespace quorate::net
