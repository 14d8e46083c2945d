// Which messages may overtake the bulk on a link.
#pragma once

#include "member/common/api/peer.pb.h"

namespace quorate::peer {

// Whether it is small, and means the same if it arrives before what was sent earlier.
bool IsUrgent(const api::PeerMessage& message);

// An append may not overtake another, since it names the entry before its own. This is all that it
// says apart from its place in the log, and it is urgent.
api::PeerMessage HeartbeatOf(const api::PeerMessage& append);

}  // namespace quorate::peer
