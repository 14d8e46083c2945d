// CAs and the certificates that they sign, in PEM. New keys are ECDSA P-256. Nothing here reads a
// clock or a file, and any thread may call these functions. Bad input gives InvalidArgument.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"

namespace quorate::pki {

// A certificate is valid from this long before it was made, for verifiers whose clock is behind.
inline constexpr std::chrono::hours kBackdate{1};

// What a Secret holds as tls.crt and tls.key.
struct KeyPair {
  std::string certificate;
  std::string key;

  bool operator==(const KeyPair&) const = default;
};

enum class Usage { kServer, kClient, kServerAndClient };

struct LeafRequest {
  // From 1 to 64 bytes of UTF-8. A longer name is refused, because a truncated name could be
  // another user's. If the name is only a label, pass it through FitCommonName.
  std::string common_name;
  std::vector<std::string> dns_names;  // The first label may be "*".
  std::vector<std::string> ip_addresses;
  Usage usage = Usage::kServerAndClient;
  Duration lifetime{};  // From now. A leaf never expires later than its CA.
};

struct CertificateInfo {
  std::string common_name;
  std::vector<std::string> dns_names;
  std::vector<std::string> ip_addresses;
  std::string issuer;  // The issuer's common name. Only Verify proves who signed.
  bool is_ca = false;
  // In seconds, because WallTime cannot hold the year 9999 of a certificate that never expires.
  std::chrono::sys_seconds not_before;
  std::chrono::sys_seconds not_after;
};

// Returns `name` if it fits in a common name, and otherwise its start plus a hash of the full name.
std::string FitCommonName(std::string_view name);

// Whether a certificate can be for `name`. Its first label may be "*".
bool IsDnsName(std::string_view name);

// If `text` is an IP address, returns it in the form that CertificateInfo uses.
std::optional<std::string> AsAddress(const std::string& text);

// A self-signed CA that can sign leaf certificates, but no intermediate CAs.
absl::StatusOr<KeyPair> NewCa(std::string_view common_name, WallTime now, Duration lifetime);

// A new key, and a certificate for it that is signed by `ca`.
absl::StatusOr<KeyPair> Issue(const KeyPair& ca, const LeafRequest& request, WallTime now);

// Reads the first certificate in `pem`.
absl::StatusOr<CertificateInfo> Describe(std::string_view pem);

// Rewrites the certificates in `pem` in canonical form, and drops all other text.
absl::StatusOr<std::string> NormalizePem(std::string_view pem);

// Whether the first certificate in `ca` signed the first in `certificate`. Expiry is ignored.
bool IsSignedBy(std::string_view certificate, std::string_view ca);

// OK if both parts can be read and belong together.
absl::Status CheckKeyPair(const KeyPair& pair);

// OK if `certificate`, with the chain that may follow it, leads to one of `cas`, and every
// certificate on the way is valid at `now` and for `usage`. Otherwise FailedPrecondition, with the
// reason.
absl::Status Verify(std::string_view certificate, std::string_view cas, Usage usage, WallTime now);

}  // namespace quorate::pki
