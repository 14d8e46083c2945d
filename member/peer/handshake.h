// What two members say first, and whether they go on. No I/O.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "member/common/api/admin.pb.h"
#include "member/common/api/handshake.pb.h"
#include "member/common/base/ids.h"
#include "member/common/base/status.h"

namespace quorate::peer {

// The versions of the peer protocol that this program speaks.
inline constexpr uint32_t kOldestVersion = 1;
inline constexpr uint32_t kNewestVersion = 2;

api::Hello MakeHello(const api::PeerIdentity& self, MemberId recipient);
api::Hello MakeDiscoveryHello();

// Accepts any member of the same cluster, even one that is unknown: our configuration may be stale.
api::Welcome MakeWelcome(const api::PeerIdentity& self, const api::Hello& hello);

// Whether the side that sent `hello` may go on.
absl::Status CheckWelcome(const api::Hello& hello, const api::Welcome& welcome);

// Who the blank member with `peer_urls` and `incarnation` is, according to an answer to discovery.
absl::StatusOr<admin::v1::JoinRequest> FindSelf(const api::Welcome& welcome,
                                                const std::vector<std::string>& peer_urls,
                                                Incarnation incarnation);

}  // namespace quorate::peer
