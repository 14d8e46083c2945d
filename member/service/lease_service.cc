#include "member/service/lease_service.h"

#include "member/common/rpc/keep_alive_call.h"
#include "member/requests/leases.h"
#include "member/service/etcd_methods.h"
#include "member/service/stream_caller.h"

namespace quorate::service {
namespace {

using etcdserverpb::LeaseKeepAliveRequest;
using etcdserverpb::LeaseKeepAliveResponse;

rpc::Renew RenewOn(const host::Host& host, replica::Replica& replica, StreamCaller caller) {
  const auto complete = [&host, &replica](LeaseKeepAliveResponse response) {
    EtcdMethods::Complete(host, replica, /*has_revision=*/true, *response.mutable_header());
    return response;
  };
  return [&replica, complete, caller = std::move(caller)](const auto& request, auto reply) {
    requests::KeepLeaseAlive(replica, caller.Current(), request,
                             Then<LeaseKeepAliveResponse>(std::move(reply), complete));
  };
}

}  // namespace

void AddLeaseService(rpc::Router& router, host::Host& host) {
  EtcdMethods methods(router, host, "Lease");
  methods.Add("LeaseGrant", requests::GrantLease);
  methods.Add("LeaseRevoke", requests::RevokeLease);
  methods.Add("LeaseTimeToLive", requests::LeaseTimeToLive);
  methods.Add("LeaseLeases", requests::ListLeases);
  router.BidiStream<LeaseKeepAliveRequest, LeaseKeepAliveResponse>(
      "/etcdserverpb.Lease/LeaseKeepAlive",
      [&host](const rpc::CallContext& context, rpc::Stream& stream) -> rpc::Router::OpenResult {
        QUORATE_ASSIGN_OR_RETURN(replica::Replica* const replica, RunningVoter(host));
        return rpc::NewKeepAliveCall(stream, RenewOn(host, *replica, StreamCaller(host, context)));
      });
}

}  // namespace quorate::service
