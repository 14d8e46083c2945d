#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "member/common/base/status.h"

namespace quorate::net {

// Where a member listens or is reached: http://HOST:PORT or https://HOST:PORT.
struct Url {
  static absl::StatusOr<Url> Parse(std::string_view text);

  bool operator==(const Url&) const = default;

  // As it was written.
  std::string text;
  bool tls = false;
  // A name or an address; an IPv6 address has no brackets.
  std::string host;
  uint16_t port = 0;
};

}  // namespace quorate::net
