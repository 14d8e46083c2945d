// Credentials, loaded into OpenSSL. Use them only in this folder, and from one thread.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "member/common/client/connection.h"
#include "member/common/net/tls.h"

namespace quorate::client {

// The CAs to trust, and the client certificate to present. Sessions may outlive their context.
class ClientTlsContext {
 public:
  static absl::StatusOr<std::shared_ptr<const ClientTlsContext>> Load(
      const Credentials& credentials);

  // Starts a session that asks for HTTP/2. The server's certificate must cover `name`.
  std::unique_ptr<net::TlsSession> Connect(const std::string& name) const;

 private:
  std::shared_ptr<SSL_CTX> context_;
};

// Lets connections with the same credentials share one context, which is large and slow to load.
class TlsContextCache {
 public:
  absl::StatusOr<std::shared_ptr<const ClientTlsContext>> For(const Credentials& credentials);

 private:
  std::map<Credentials, std::weak_ptr<const ClientTlsContext>> in_use_;
};

}  // namespace quorate::client
