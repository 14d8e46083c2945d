#pragma once

#include <memory>
#include <vector>

#include "member/cli/config/config.h"
#include "member/common/base/status.h"
#include "member/common/net/socket.h"
#include "member/common/net/tls.h"

namespace quorate::cli {

struct Port {
  net::Socket socket;
  // Null for plain connections.
  net::TlsContext* tls = nullptr;
  // The address was listed both with and without TLS.
  bool also_plain = false;
};

// The certificates and sockets of a member. They are acquired first, so that a mistake in them is
// found before the data directory is touched.
struct Ports {
  static absl::StatusOr<Ports> Acquire(const Config& config);

  // Each is null if it is not configured.
  std::unique_ptr<net::TlsContext> client_tls;
  std::unique_ptr<net::TlsContext> peer_tls;

  // Bound, but not listening: until this member can serve, a client is refused and tries another
  // member.
  std::vector<Port> client;
  std::vector<Port> client_http;
  // These are already listening.
  std::vector<Port> peer;
  std::vector<Port> metrics;
  std::vector<Port> admin;
};

}  // namespace quorate::cli
