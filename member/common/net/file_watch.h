#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <vector>

#include "member/common/base/status.h"

namespace quorate::net {

// Keeps something up to date with the files that it is made from. It notices a file that is written
// in place, renamed over, or reached through a link that now leads elsewhere, as Kubernetes does
// it.
class FileWatch {
 public:
  // Empty paths are left out.
  explicit FileWatch(std::vector<std::string> paths);

  // Calls `load`, unless it has succeeded with the files as they are now. A failure is returned
  // only once for each state of the files, though `load` is tried again: the cause may lie
  // elsewhere.
  absl::Status Refresh(absl::FunctionRef<absl::Status()> load);

 private:
  std::string Stamp() const;

  std::vector<std::string> paths_;
  std::string loaded_;
  std::string reported_;
};

}  // namespace quorate::net
