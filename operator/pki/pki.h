// Authorities and the certificates that they sign, in PEM. New keys are ECDSA P-256. Nothing here
// reads a clock or a file, and any thread may call it. Bad input gives InvalidArgument.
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
  // From 1 to 64 bytes of UTF-8. A longer one is refused, because a name that was cut could be
  // another user's. Where it is only a label, pass it through FitCommonName.
  std::string common_name;
  std::vector<std::string> dns_names;  // The first label may be "*".
  std::vector<std::string> ip_addresses;
  Usage usage = Usage::kServerAndClient;
  Duration lifetime{};  // From now. A leaf ends with its authority at the latest.
};

struct CertificateInfo {
  std::string common_name;
  std::vector<std::string> dns_names;
  std::vector<std::string> ip_addresses;
  std::string issuer;  // Its common name. Only Verify proves who signed.
  bool is_ca = false;
  // In seconds, because WallTime cannot hold the year 9999 of a certificate that never expires.
  std::chrono::sys_seconds not_before;
  std::chrono::sys_seconds not_after;
};

// `name` if it fits in a common name; otherwise its start and a hash of the whole.
std::string FitCommonName(std::string_view name);

// Whether a certificate can be for `name`. Its first label may be "*".
bool IsDnsName(std::string_view name);

// If `text` is an IP address, the way in which CertificateInfo spells it.
std::optional<std::string> AsAddress(const std::string& text);

// A self-signed authority that can sign leaves, and no further authorities.
absl::StatusOr<KeyPair> NewCa(std::string_view common_name, WallTime now, Duration lifetime);

// A new key, and a certificate for it that `authority` signed.
absl::StatusOr<KeyPair> Issue(const KeyPair& ca, const LeafRequest& request, WallTime now);

// Reads the first certificate in `pem`.
absl::StatusOr<CertificateInfo> Describe(std::string_view pem);

// The certificates in `pem` and nothing else, in the one spelling that is used here.
absl::StatusOr<std::string> Tidy(std::string_view pem);

// Whether the first certificate of `authority` signed the first of `certificate`, at whatever time.
bool IsSignedBy(std::string_view certificate, std::string_view ca);

// OK if both parts can be read and belong together.
absl::Status CheckKeyPair(const KeyPair& pair);

// OK if `certificate`, through the chain that may follow it, leads to one of `authorities`, and all
// on the way are valid at `now` and fit for `usage`. Otherwise FailedPrecondition, with the reason.
absl::Status Verify(std::string_view certificate, std::string_view cas, Usage usage, WallTime now);

}  // namespace quorate::pki
