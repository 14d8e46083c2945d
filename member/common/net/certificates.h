// The parts of TLS that are about certificates and their files.
#pragma once

#include <openssl/types.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/status.h"

namespace quorate::net {

// The oldest of OpenSSL's queued errors, which is the root cause. Empties the queue.
std::string TakeOpenSslError();

// Describes the oldest OpenSSL error, for a file that should hold `wanted`.
absl::Status BadPemFile(std::string_view path, std::string_view wanted);

// CheckPem for a file. An unreadable file passes, because loading it gives the better message.
absl::Status CheckPemFile(const std::string& path);

// Makes `context` present a certificate. Fails if the key does not match, or the certificate has
// expired.
absl::Status UseKeyPair(SSL_CTX* context, const std::string& cert_file,
                        const std::string& key_file);

// Makes `context` present a new self-signed certificate for `hosts`.
absl::Status UseSelfSigned(SSL_CTX* context, const std::vector<std::string>& hosts, int years);

// Empty if there is none.
std::string CommonName(const X509* certificate);

// Whether a subject alternative name (SAN) covers `host`, a name or an IP address.
bool Covers(X509* certificate, const std::string& host);

// The certificates that their issuers have revoked. As in etcd, the file is trusted as it is: a
// list's signature and dates are not checked, and an issuer need not have a list.
class Revocations {
 public:
  // Reads one list in DER, or any number in PEM.
  static absl::StatusOr<Revocations> Load(const std::string& path);

  bool Contains(X509* certificate) const;

 private:
  std::vector<std::shared_ptr<X509_CRL>> lists_;
};

}  // namespace quorate::net
