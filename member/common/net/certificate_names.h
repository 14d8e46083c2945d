// Subject alternative names (SANs) and name constraints, matched as Go's crypto/x509 matches them.
// The common name never counts as a host name.
#pragma once

#include <openssl/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct GENERAL_NAME_st;

namespace quorate::net {

// The content of `text`, which must outlive the result.
std::string_view BytesOf(const ASN1_STRING* text);

// `bytes` are an IP address in network byte order. Empty if they have the length of none.
std::string IpText(std::string_view bytes);

// A certificate's SANs, or one side of its name constraints.
struct CertificateNames {
  void Add(const GENERAL_NAME_st& name);
  bool empty() const { return dns.empty() && ips.empty() && emails.empty() && uris.empty(); }

  std::vector<std::string> dns;
  // In network byte order. In a constraint, a mask of the same length follows.
  std::vector<std::string> ips;
  std::vector<std::string> emails;
  std::vector<std::string> uris;
  // Such as directory names, which are never matched.
  bool has_other_types = false;
};

struct NameConstraints {
  CertificateNames permitted;
  CertificateNames excluded;
};

bool AreValidNames(const CertificateNames& names);
bool AreValidConstraints(const CertificateNames& constraints);

// Whether one of `names` covers `host`, a name or an IP address.
bool NamesCover(const CertificateNames& names, std::string_view host);

// The first few DNS names and IP addresses, for a message.
std::string ListHosts(const CertificateNames& names);

// A name that `constraints` do not allow, quoted for a message. Both arguments must be valid.
std::optional<std::string> FindForbiddenName(const CertificateNames& names,
                                             const NameConstraints& constraints);

}  // namespace quorate::net
