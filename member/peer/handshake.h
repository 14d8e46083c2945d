// The handshake between two members: its messages, and when it is rejected. No I/O.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "member/common/api/admin.pb.h"
#include "member/common/api/handshake.pb.h"
#include "member/common/base/ids.h"
#include "member/common/base/status.h"
#include "member/common/net/url_comparison.h"

namespace quorate::peer {

// The versions of the peer protocol that this program speaks.
inline constexpr uint32_t kOldestVersion = 1;
inline constexpr uint32_t kNewestVersion = 2;

api::Hello MakeHello(const api::PeerIdentity& self, MemberId recipient);
api::Hello MakeDiscoveryHello();

// Accepts any member of the same cluster, even an unknown member: our configuration may be stale.
api::Welcome MakeWelcome(const api::PeerIdentity& self, const api::Hello& hello);

// Whether the side that sent `hello` may use the connection.
absl::Status CheckWelcome(const api::Hello& hello, const api::Welcome& welcome);

// Finds the ids of the blank member with `peer_urls` and `incarnation` in a response to discovery.
// Unavailable means that the answer depends on a name that is not in `resolved`.
absl::StatusOr<admin::v1::JoinRequest> FindSelf(const api::Welcome& welcome,
                                                const std::vector<std::string>& peer_urls,
                                                Incarnation incarnation,
                                                const net::HostAddresses& resolved = {});

}  // namespace quorate::peer
