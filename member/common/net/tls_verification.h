// Makes OpenSSL's handshakes follow the rule in chain_verification.h.
#pragma once

#include <openssl/types.h>

#include <string>

namespace quorate::net {

enum class TrustedCas {
  // Those in the context's store.
  kOwn,
  // Those of the system, found as Go finds them. They are read when they are first needed.
  kSystem,
};

// Call it before giving `context` a certificate. A session's verify callback is then called only
// for a chain that is trusted, once for each of its certificates and each other one that was sent.
void UseChainVerification(SSL_CTX* context, TrustedCas cas);

// The name or IP address that the server's certificate must cover. Without one, a client that
// verifies refuses every server.
void ExpectHost(SSL* ssl, const std::string& host);

// Which certificate the session refused, and why. Empty if it refused none.
std::string RefusalOf(const SSL* ssl);

// In TLS 1.2 OpenSSL neither serves nor accepts an elliptic-curve key whose key usage lacks
// digitalSignature, which Go ignores. This changes the decoded usage, but not the signed bytes that
// are sent and verified. Call it before any other use of `leaf`, because OpenSSL caches the usage.
void OverlookKeyUsage(X509* leaf);

}  // namespace quorate::net
