#include "member/common/net/url_comparison.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "member/common/net/url.h"

namespace quorate::net {
namespace {

bool IsNeverResolved(const std::string& host) { return host.empty() || host == "localhost"; }

std::set<std::string> KnownAddresses(const std::string& host, const HostAddresses& resolved) {
  if (const std::string ip = CanonicalIp(host); !ip.empty()) return {ip};
  const auto found = resolved.find(host);
  return found == resolved.end() ? std::set<std::string>() : found->second;
}

Likeness CompareHosts(const std::string& a, const std::string& b, const HostAddresses& resolved) {
  if (absl::EqualsIgnoreCase(a, b)) return Likeness::kSame;
  if (IsNeverResolved(a) || IsNeverResolved(b)) return Likeness::kDifferent;
  const std::set<std::string> of_a = KnownAddresses(a, resolved);
  const std::set<std::string> of_b = KnownAddresses(b, resolved);
  if (of_a.empty() || of_b.empty()) return Likeness::kUnknown;
  const bool shared = std::ranges::find_first_of(of_a, of_b) != of_a.end();
  return shared ? Likeness::kSame : Likeness::kDifferent;
}

Likeness CompareOneUrl(const std::string& a, const std::string& b, const HostAddresses& resolved) {
  if (a == b) return Likeness::kSame;
  const absl::StatusOr<Url> first = Url::Parse(a);
  const absl::StatusOr<Url> second = Url::Parse(b);
  if (!first.ok() || !second.ok() || first->tls != second->tls || first->port != second->port ||
      first->socket_path != second->socket_path) {
    return Likeness::kDifferent;
  }
  return CompareHosts(first->host, second->host, resolved);
}

// Whether each of `some` is among `all`.
Likeness AreAmong(const std::vector<std::string>& some, const std::vector<std::string>& all,
                  const HostAddresses& resolved) {
  Likeness worst = Likeness::kSame;
  for (const std::string& url : some) {
    Likeness best = Likeness::kDifferent;
    for (const std::string& other : all) best = std::max(best, CompareOneUrl(url, other, resolved));
    worst = std::min(worst, best);
  }
  return worst;
}

}  // namespace

Likeness CompareUrls(const std::vector<std::string>& a, const std::vector<std::string>& b,
                     const HostAddresses& resolved) {
  if (a.size() != b.size()) return Likeness::kDifferent;
  return std::min(AreAmong(a, b, resolved), AreAmong(b, a, resolved));
}

std::set<std::string> NamesToResolve(const std::vector<std::string>& urls) {
  std::set<std::string> names;
  for (const std::string& text : urls) {
    const absl::StatusOr<Url> url = Url::Parse(text);
    if (!url.ok() || url->is_unix() || IsNeverResolved(url->host)) continue;
    if (CanonicalIp(url->host).empty()) names.insert(url->host);
  }
  return names;
}

}  // namespace quorate::net
