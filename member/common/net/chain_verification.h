// The rule that decides whether a certificate is trusted. It is that of Go's crypto/x509 and
// crypto/tls, so that what works with etcd works here, except that weak keys are refused.
//
// OpenSSL's verifier cannot be configured to give the same answers. It tries only one chain,
// enforces a leaf's key usage and nsCertType, ignores anyExtendedKeyUsage, compares names loosely
// and applies name constraints to the subject. So OpenSSL only decodes, and checks signatures.
#pragma once

#include <openssl/types.h>

#include <ctime>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace quorate::net {

enum class CertificateRole { kServer, kClient };

struct ChainRequirements {
  CertificateRole role = CertificateRole::kServer;
  // A name or an IP address that the leaf must cover.
  std::optional<std::string> host;
  std::time_t now = 0;
};

struct ChainRefusal {
  // One of OpenSSL's X509_V_ERR codes, which selects the TLS alert.
  int code = 0;
  // The subject, serial number and issuer of the refused certificate.
  std::string certificate;
  // If one of its CAs is at fault, this names that CA.
  std::string reason;
};

// From the leaf to a trusted certificate.
using VerifiedChain = std::vector<std::shared_ptr<X509>>;

// `presented` is a leaf, followed by any other certificates in any order. Every certificate in
// `trusted` ends a chain, even an intermediate CA or the leaf itself. Revocation is not checked.
std::variant<VerifiedChain, ChainRefusal> VerifyChain(std::span<X509* const> presented,
                                                      X509_STORE* trusted,
                                                      const ChainRequirements& requirements);

}  // namespace quorate::net
