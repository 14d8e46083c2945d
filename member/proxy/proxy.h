// `quorate grpc-proxy start`, without its flags.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "member/common/flags/memory.h"
#include "member/common/net/tls.h"
#include "member/common/net/url.h"
#include "member/proxy/credential.h"
#include "member/proxy/discovery.h"

namespace quorate::proxy {

struct Options {
  net::Url listen;
  std::optional<net::Url> metrics;
  net::TlsOptions listen_tls;
  uint32_t max_streams = 0;
  size_t max_request_bytes = 0;
  size_t max_buffer_bytes = 0;
  // What the memory allows.
  size_t max_event_bytes = 0;
  flags::ClientCounts max_counts{};

  // All have the same scheme.
  std::vector<net::Url> endpoints;
  net::TlsOptions dial_tls;
  // `connection.tls` is made from `dial_tls`.
  ConnectionOptions connection;

  // Empty if the proxy has no credential.
  std::string user;
  Credential::Password password;

  std::string key_prefix;
  bool ordered_reads = false;
  Discovery::Options discovery;
};

// Serves until the process gets SIGTERM or SIGINT. It starts even if no member responds.
absl::Status Run(Options options);

}  // namespace quorate::proxy
