// Clients' requests about leases. A response's header has the revision, and nothing else.
#pragma once

#include "member/api/command.pb.h"
#include "member/base/status.h"

namespace quorate::replica {

class Replica;

void GrantLease(Replica& replica, api::Caller caller, etcdserverpb::LeaseGrantRequest request,
                Reply<etcdserverpb::LeaseGrantResponse> reply);

void RevokeLease(Replica& replica, api::Caller caller, etcdserverpb::LeaseRevokeRequest request,
                 Reply<etcdserverpb::LeaseRevokeResponse> reply);

// Succeeds only once a leader that a quorum confirms has extended the lease. The TTL is zero if
// there is no such lease. Two calls may be answered in either order.
void KeepLeaseAlive(Replica& replica, api::Caller caller,
                    etcdserverpb::LeaseKeepAliveRequest request,
                    Reply<etcdserverpb::LeaseKeepAliveResponse> reply);

void LeaseTimeToLive(Replica& replica, api::Caller caller,
                     etcdserverpb::LeaseTimeToLiveRequest request,
                     Reply<etcdserverpb::LeaseTimeToLiveResponse> reply);

// A linearizable read, in order of id.
void ListLeases(Replica& replica, api::Caller caller, etcdserverpb::LeaseLeasesRequest request,
                Reply<etcdserverpb::LeaseLeasesResponse> reply);

}  // namespace quorate::replica
