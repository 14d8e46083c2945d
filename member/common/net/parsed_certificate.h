// What chain verification needs to know about one certificate, read as Go's crypto/x509 reads it.
#pragma once

#include <openssl/types.h>

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "member/common/base/status.h"
#include "member/common/net/certificate_names.h"

namespace quorate::net {

// The extensions about certificate policies. A policy is an OID in dotted form.
struct CertificatePolicies {
  std::set<std::string> asserted;
  // From the issuer's policy to the subject's.
  std::vector<std::pair<std::string, std::string>> mappings;
  // How many more certificates may follow before each restriction applies.
  std::optional<int64_t> require_explicit;
  std::optional<int64_t> inhibit_mapping;
  std::optional<int64_t> inhibit_any;
};

struct ParsedCertificate {
  // Fails for a certificate that Go cannot parse. `x509` must outlive the result.
  static absl::StatusOr<ParsedCertificate> From(X509* x509);

  X509* x509 = nullptr;
  // In DER. Go compares names byte for byte.
  std::string subject;
  std::string issuer;
  // Absent without basic constraints.
  std::optional<bool> is_ca;
  std::optional<int64_t> max_path_length;
  // An absent or empty list of usages allows all.
  bool signs_certificates = true;
  bool for_servers = true;
  bool for_clients = true;
  CertificateNames names;
  std::optional<NameConstraints> constraints;
  CertificatePolicies policies;
  // The OID of a critical extension that is not understood, or empty.
  std::string unhandled_extension;
};

// The subject, serial number and issuer, on one line of bounded length.
std::string DescribeCertificate(const X509* certificate);

}  // namespace quorate::net
