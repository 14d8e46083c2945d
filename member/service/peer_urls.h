#pragma once

#include <algorithm>

#include "member/common/api/membership.pb.h"
#include "member/common/net/url.h"

namespace quorate::service {

// Whether peers could dial `member`.
inline bool HasValidPeerUrls(const api::Member& member) {
  return !member.peer_urls().empty() &&
         std::ranges::all_of(member.peer_urls(),
                             [](const auto& url) { return net::Url::Parse(url).ok(); });
}

// Also true for a change that sets no peer URLs.
inline bool HasValidPeerUrls(const api::MembershipChange& change) {
  if (change.has_add()) return HasValidPeerUrls(change.add());
  return !change.has_move() || HasValidPeerUrls(change.move());
}

}  // namespace quorate::service
