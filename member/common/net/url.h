#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "member/common/base/status.h"

namespace quorate::net {

// Where a member listens or is reached: http://HOST:PORT, unix://FILE or unix:///PATH, or the same
// with https or unixs. The syntax is that of Go's net/url. No I/O.
struct Url {
  static absl::StatusOr<Url> Parse(std::string_view text);
  // As etcd's client reads an endpoint: HOST:PORT is enough, and `tls` decides for that and for
  // unix://.
  static absl::StatusOr<Url> ParseEndpoint(std::string_view text, bool tls);

  bool is_unix() const { return !socket_path.empty(); }
  // What an HTTP request names as its host.
  std::string Authority() const;

  bool operator==(const Url&) const = default;

  // As Go prints it. etcd derives a member's id from this spelling.
  std::string text;
  bool tls = false;
  // A name or an address, which may be empty; an IPv6 address has no brackets. A certificate must
  // cover it. For a Unix socket it is the name of the file, without any ":PORT".
  std::string host;
  uint16_t port = 0;
  std::string socket_path = {};
};

// The one spelling of the IP address `host`, with its zone. Empty if `host` is not an address.
std::string CanonicalIp(const std::string& host);

// HOST:PORT, with an IPv6 address in brackets.
std::string HostAndPort(const std::string& host, int64_t port);

}  // namespace quorate::net
