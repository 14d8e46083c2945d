// Which messages may overtake the bulk messages on a link.
#pragma once

#include "member/common/api/peer.pb.h"

namespace quorate::peer {

// Whether the message is small, and means the same if it arrives before earlier messages.
bool IsUrgent(const api::PeerMessage& message);

// An append must not overtake another append, because it names the preceding entry. This returns an
// urgent copy of the append, without its entries and its position in the log.
api::PeerMessage HeartbeatOf(const api::PeerMessage& append);

}  // namespace quorate::peer
