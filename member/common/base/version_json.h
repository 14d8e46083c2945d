#pragma once

#include <fmt/core.h>

#include <string>

#include "member/common/base/version.h"

namespace quorate {

// The body of GET /version.
inline std::string VersionJson() {
  return fmt::format(R"({{"etcdserver":"{0}","etcdcluster":"{1}","storage":"{1}"}})",
                     kEtcdServerVersion, kEtcdClusterVersion);
}

}  // namespace quorate
