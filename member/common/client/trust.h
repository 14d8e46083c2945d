// Credentials as OpenSSL needs them. For this folder only, and for one thread.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "member/common/client/connection.h"
#include "member/common/net/tls.h"

namespace quorate::client {

// Whom to trust, and the certificate to show. Its sessions may outlive it.
class Trust {
 public:
  static absl::StatusOr<std::shared_ptr<const Trust>> Load(const Credentials& credentials);

  // Asks for HTTP/2, from a server whose certificate covers `name`.
  std::unique_ptr<net::TlsSession> Connect(const std::string& name) const;

 private:
  std::shared_ptr<SSL_CTX> context_;
};

// Lets connections with the same credentials share one Trust, which is large and slow to load.
class Trusts {
 public:
  absl::StatusOr<std::shared_ptr<const Trust>> For(const Credentials& credentials);

 private:
  std::map<Credentials, std::weak_ptr<const Trust>> in_use_;
};

}  // namespace quorate::client
