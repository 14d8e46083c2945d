#include "member/common/net/certificate_names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <arpa/inet.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>

#include "member/common/base/quote.h"
#include "member/common/base/status.h"

namespace quorate::net {
namespace {

constexpr size_t kIpv4Bytes = 4;
constexpr size_t kIpv6Bytes = 16;

std::string QuotedName(std::string_view name) { return Quoted(name.substr(0, 253)); }

bool SameName(std::string_view a, std::string_view b) {
  return absl::EqualsIgnoreCase(AbslView(a), AbslView(b));
}

bool IsAsciiText(std::string_view text) { return std::ranges::all_of(text, absl::ascii_isascii); }

// From the first dot on. Empty for a single label.
std::string_view ParentOf(std::string_view name) {
  return name.substr(std::min(name.find('.'), name.size()));
}

std::optional<std::string> IpBytes(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const std::string terminated(text);
  std::array<char, kIpv6Bytes> bytes;
  for (const auto& [family, size] : {std::pair{AF_INET, kIpv4Bytes}, {AF_INET6, kIpv6Bytes}}) {
    if (inet_pton(family, terminated.c_str(), bytes.data()) == 1) {
      return std::string(bytes.data(), size);
    }
  }
  return std::nullopt;
}

// An IPv4-mapped IPv6 address is the IPv4 address.
std::string_view Unmapped(std::string_view ip) {
  constexpr std::string_view kPrefix("\0\0\0\0\0\0\0\0\0\0\xff\xff", kIpv6Bytes - kIpv4Bytes);
  return ip.starts_with(kPrefix) ? ip.substr(kPrefix.size()) : ip;
}

bool IsHostName(std::string_view name) {
  const std::vector<absl::string_view> labels = absl::StrSplit(AbslView(name), '.');
  return std::ranges::all_of(labels, [](absl::string_view label) {
    return !label.empty() && label.front() != '-' && std::ranges::all_of(label, [](char c) {
      return absl::ascii_isalnum(c) || c == '-' || c == '_';
    });
  });
}

bool PatternCovers(std::string_view pattern, std::string_view host) {
  const std::string_view name = host.substr(0, host.size() - (host.ends_with('.') ? 1 : 0));
  const bool wildcard = pattern.starts_with("*.");
  if (!IsHostName(name) || !IsHostName(pattern.substr(wildcard ? 2 : 0))) {
    return !name.empty() && SameName(pattern, host);
  }
  return wildcard ? SameName(ParentOf(pattern), ParentOf(name)) : SameName(pattern, name);
}

// Looser than a host name: any visible characters, in labels that are not empty.
bool IsDomain(std::string_view name) {
  return !name.starts_with('.') && !name.ends_with('.') && name.find("..") == name.npos &&
         std::ranges::all_of(name, absl::ascii_isgraph);
}

bool IsDomainConstraint(std::string_view constraint) {
  return constraint != "." && IsDomain(constraint.substr(constraint.starts_with('.') ? 1 : 0));
}

bool IsMailbox(std::string_view address) {
  const size_t at = address.rfind('@');
  if (at == address.npos || at == 0 || !IsDomain(address.substr(at + 1))) return false;
  const std::string_view local = address.substr(0, at);
  if (local.size() >= 2 && local.starts_with('"') && local.ends_with('"')) {
    return IsAsciiText(local);
  }
  return IsDomain(local) && local.find_first_of("\"(),:;<>@[]") == local.npos;
}

// With its port. Empty if the URI has no authority.
std::string_view UriHost(std::string_view uri) {
  const size_t slashes = uri.find_first_of("/?#");
  if (slashes == uri.npos || !uri.substr(slashes).starts_with("//")) return {};
  if (slashes != 0 && uri.find(':') != slashes - 1) return {};
  uri.remove_prefix(slashes + 2);
  uri = uri.substr(0, uri.find_first_of("/?#"));
  const size_t at = uri.rfind('@');
  return at == uri.npos ? uri : uri.substr(at + 1);
}

bool IsUri(std::string_view uri) {
  return std::ranges::all_of(uri, absl::ascii_isprint) && !uri.starts_with(':') &&
         IsDomain(UriHost(uri));
}

bool IsNetwork(std::string_view network) {
  if (network.size() != 2 * kIpv4Bytes && network.size() != 2 * kIpv6Bytes) return false;
  bool ended = false;
  for (const unsigned char byte : network.substr(network.size() / 2)) {
    for (int bit = 7; bit >= 0; --bit) {
      const bool set = (byte >> bit & 1) != 0;
      if (set && ended) return false;
      ended = !set;
    }
  }
  return true;
}

bool InNetwork(std::string_view ip, std::string_view network) {
  if (network.size() != 2 * ip.size()) return false;
  for (size_t i = 0; i < ip.size(); ++i) {
    if (((ip[i] ^ network[i]) & network[ip.size() + i]) != 0) return false;
  }
  return true;
}

// An IPv4-mapped address covers the IPv4 address, so it is excluded with that.
bool TouchesNetwork(std::string_view ip, std::string_view network) {
  return InNetwork(ip, network) || InNetwork(Unmapped(ip), network);
}

// A leading dot leaves out the domain itself.
bool InDomain(std::string_view name, std::string_view domain) {
  if (domain.empty()) return true;
  if (!absl::EndsWithIgnoreCase(AbslView(name), AbslView(domain))) return false;
  return name.size() == domain.size() || domain.starts_with('.') ||
         name[name.size() - domain.size() - 1] == '.';
}

// A wildcard is excluded if any name that it covers is.
bool TouchesDomain(std::string_view name, std::string_view domain) {
  return InDomain(name, domain) || (name.starts_with('*') && !ParentOf(name).empty() &&
                                    SameName(ParentOf(name), ParentOf(domain)));
}

bool InMailDomain(std::string_view address, std::string_view constraint) {
  const size_t at = address.rfind('@');
  const size_t their_at = constraint.rfind('@');
  if (their_at == constraint.npos) return InDomain(address.substr(at + 1), constraint);
  return address.substr(0, at) == constraint.substr(0, their_at) &&
         SameName(address.substr(at), constraint.substr(their_at));
}

}  // namespace

std::string_view BytesOf(const ASN1_STRING* text) {
  return {reinterpret_cast<const char*>(ASN1_STRING_get0_data(text)),
          static_cast<size_t>(ASN1_STRING_length(text))};
}

std::string IpText(std::string_view bytes) {
  if (bytes.size() != kIpv4Bytes && bytes.size() != kIpv6Bytes) return "";
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(bytes.size() == kIpv4Bytes ? AF_INET : AF_INET6, bytes.data(), text.data(),
            text.size());
  return text.data();
}

void CertificateNames::Add(const GENERAL_NAME_st& name) {
  if (name.type == GEN_DNS) {
    dns.emplace_back(BytesOf(name.d.dNSName));
  } else if (name.type == GEN_IPADD) {
    ips.emplace_back(BytesOf(name.d.iPAddress));
  } else if (name.type == GEN_EMAIL) {
    emails.emplace_back(BytesOf(name.d.rfc822Name));
  } else if (name.type == GEN_URI) {
    uris.emplace_back(BytesOf(name.d.uniformResourceIdentifier));
  } else {
    has_other_types = true;
  }
}

bool AreValidNames(const CertificateNames& names) {
  using std::ranges::all_of;
  const auto is_ip = [](const auto& ip) {
    return ip.size() == kIpv4Bytes || ip.size() == kIpv6Bytes;
  };
  return all_of(names.dns, IsAsciiText) && all_of(names.emails, IsAsciiText) &&
         all_of(names.uris, IsUri) && all_of(names.ips, is_ip);
}

bool AreValidConstraints(const CertificateNames& constraints) {
  using std::ranges::all_of;
  const auto for_email = [](std::string_view each) {
    return each.find('@') == each.npos ? IsDomainConstraint(each) : IsMailbox(each);
  };
  const auto for_uri = [](std::string_view each) {
    return IsDomainConstraint(each) && !IpBytes(each);
  };
  return all_of(constraints.dns, IsDomainConstraint) && all_of(constraints.emails, for_email) &&
         all_of(constraints.uris, for_uri) && all_of(constraints.ips, IsNetwork);
}

bool NamesCover(const CertificateNames& names, std::string_view host) {
  if (const std::optional<std::string> ip = IpBytes(host)) {
    return std::ranges::count(names.ips, Unmapped(*ip), Unmapped) > 0;
  }
  return std::ranges::any_of(names.dns,
                             [host](const auto& pattern) { return PatternCovers(pattern, host); });
}

std::string ListHosts(const CertificateNames& names) {
  constexpr size_t kListed = 8;
  std::vector<std::string> hosts;
  for (const std::string& name : names.dns) hosts.push_back(QuotedName(name));
  for (const std::string& ip : names.ips) hosts.push_back(IpText(ip));
  if (hosts.size() > kListed) {
    hosts.resize(kListed);
    hosts.emplace_back("...");
  }
  return hosts.empty() ? "none" : absl::StrJoin(hosts, ", ");
}

std::optional<std::string> FindForbiddenName(const CertificateNames& names,
                                             const NameConstraints& constraints) {
  const auto allowed = [&constraints](std::string_view name, auto type, auto permits,
                                      auto excludes) {
    const std::vector<std::string>& permitted = constraints.permitted.*type;
    const auto any = [name](const std::vector<std::string>& list, auto matches) {
      return std::ranges::any_of(list, [&](const auto& each) { return matches(name, each); });
    };
    return (permitted.empty() || any(permitted, permits)) &&
           !any(constraints.excluded.*type, excludes);
  };
  for (const std::string& ip : names.ips) {
    if (!allowed(ip, &CertificateNames::ips, InNetwork, TouchesNetwork)) return IpText(ip);
  }
  for (const std::string& name : names.dns) {
    if (!IsDomain(name) || !allowed(name, &CertificateNames::dns, InDomain, TouchesDomain)) {
      return QuotedName(name);
    }
  }
  for (const std::string& email : names.emails) {
    if (!IsMailbox(email) ||
        !allowed(email, &CertificateNames::emails, InMailDomain, InMailDomain)) {
      return QuotedName(email);
    }
  }
  for (const std::string& uri : names.uris) {
    // A URI without a domain is refused under any constraints, even those for other types.
    const std::string_view authority = UriHost(uri);
    const std::string_view host = authority.substr(0, authority.find(':'));
    if (host.empty() || host.starts_with('[') || IpBytes(host) || !IsDomain(host) ||
        !allowed(host, &CertificateNames::uris, InDomain, TouchesDomain)) {
      return QuotedName(uri);
    }
  }
  return std::nullopt;
}

}  // namespace quorate::net
