#pragma once

#include <optional>
#include <string>
#include <vector>

#include "member/backup/bucket/open.h"
#include "member/common/net/url.h"

namespace quorate::follow {

// The --follow-* flags. There are endpoints, or an archive, or neither.
struct Settings {
  std::vector<net::Url> endpoints;
  std::string credentials_dir;

  std::optional<bucket::Options> archive;
  // Empty for no encryption.
  std::string encryption_key_file;

  // A promotion needs this long without a client that goes to the source directly.
  Duration quiet_time{};
  bool require_auth = false;
};

}  // namespace quorate::follow
