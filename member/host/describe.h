#pragma once

#include "member/common/api/admin.pb.h"

namespace quorate::replica {
class Replica;
}  // namespace quorate::replica

namespace quorate::host {

// Fills in what Inspect says of the log and the store.
void DescribeData(const replica::Replica& replica, admin::v1::InspectResponse& view);
// Fills in how a leader sees the other members. It does nothing on a follower.
void DescribePeers(const replica::Replica& replica, admin::v1::InspectResponse& view);

}  // namespace quorate::host
