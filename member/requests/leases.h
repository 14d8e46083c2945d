// Clients' requests about leases. A response's header has the revision, and nothing else.
#pragma once

#include "member/common/api/command.pb.h"
#include "member/common/base/status.h"

namespace quorate::replica {
class Replica;
}  // namespace quorate::replica

namespace quorate::requests {

void GrantLease(replica::Replica& replica, api::Caller caller,
                etcdserverpb::LeaseGrantRequest request,
                Reply<etcdserverpb::LeaseGrantResponse> reply);

void RevokeLease(replica::Replica& replica, api::Caller caller,
                 etcdserverpb::LeaseRevokeRequest request,
                 Reply<etcdserverpb::LeaseRevokeResponse> reply);

// Succeeds only once a leader, confirmed by a quorum, has extended the lease. The TTL is zero if
// there is no such lease. Two calls may complete in either order.
void KeepLeaseAlive(replica::Replica& replica, api::Caller caller,
                    etcdserverpb::LeaseKeepAliveRequest request,
                    Reply<etcdserverpb::LeaseKeepAliveResponse> reply);

void LeaseTimeToLive(replica::Replica& replica, api::Caller caller,
                     etcdserverpb::LeaseTimeToLiveRequest request,
                     Reply<etcdserverpb::LeaseTimeToLiveResponse> reply);

// A linearizable read, in order of id.
void ListLeases(replica::Replica& replica, api::Caller caller,
                etcdserverpb::LeaseLeasesRequest request,
                Reply<etcdserverpb::LeaseLeasesResponse> reply);

}  // namespace quorate::requests
