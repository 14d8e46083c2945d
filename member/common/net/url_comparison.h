// Whether two lists of URLs name the same member, by etcd's rules. No I/O.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "member/common/base/clock.h"

namespace quorate::net {

// The IP addresses of host names, as CanonicalIp spells them. A name that does not exist has none,
// and a name for which no answer came has no entry.
using HostAddresses = std::map<std::string, std::set<std::string>>;

// How long etcd waits for the names in peer URLs to resolve.
inline constexpr Duration kResolvePatience = std::chrono::seconds(30);

enum class Likeness {
  kDifferent,
  // It depends on a name whose addresses are not known.
  kUnknown,
  kSame,
};

// The order of the lists and the spelling of an address do not matter, and a name equals each of
// its addresses. As in etcd, localhost is never resolved. Text that is no URL equals only itself.
Likeness CompareUrls(const std::vector<std::string>& a, const std::vector<std::string>& b,
                     const HostAddresses& resolved);

// The hosts in `urls` whose addresses CompareUrls may need.
std::set<std::string> NamesToResolve(const std::vector<std::string>& urls);

}  // namespace quorate::net
