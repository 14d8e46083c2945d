// The defaults that etcd derives for a member's URLs, and the checks that it makes. No I/O.
#pragma once

#include <string>

#include "member/cli/config/config.h"

namespace quorate::cli {

inline constexpr std::string_view kDefaultClientUrl = "http://localhost:2379";
inline constexpr std::string_view kDefaultPeerUrl = "http://localhost:2380";

// `default_host` is this machine's address on its default route, or empty.
absl::Status DeriveUrls(const std::string& default_host, Config& config);

}  // namespace quorate::cli
