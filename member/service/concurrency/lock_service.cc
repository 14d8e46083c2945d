#include "member/service/concurrency/lock_service.h"

#include "member/common/api/lock.pb.h"
#include "member/requests/kv.h"
#include "member/service/concurrency/lock_waiter.h"
#include "member/service/concurrency/queue.h"
#include "member/service/etcd_methods.h"

namespace quorate::service {
namespace {

void Unlock(replica::Replica& replica, api::Caller caller, v3lockpb::UnlockRequest request,
            Reply<v3lockpb::UnlockResponse> reply) {
  etcdserverpb::TxnRequest txn;
  txn.add_success()->mutable_request_delete_range()->set_key(request.key());
  requests::Txn(replica, std::move(caller), std::move(txn),
                ThenRecipe(std::move(reply),
                           WithHeader<v3lockpb::UnlockResponse, etcdserverpb::TxnResponse>));
}

}  // namespace

void AddLockService(rpc::Router& router, Watches& watches) {
  EtcdMethods(router, watches.host(), "Lock", "v3lockpb").Add("Unlock", Unlock);
  router.Blocking<v3lockpb::LockRequest, v3lockpb::LockResponse>(
      "/v3lockpb.Lock/Lock",
      [&watches](const rpc::Origin& origin, const v3lockpb::LockRequest& request,
                 rpc::Stream& stream) -> rpc::Router::Opened {
        QUORATE_ASSIGN_OR_RETURN(watch::Hub* const hub, watches.Open());
        return Contend(*hub, LastingCaller(watches.host(), origin),
                       {request.name(), request.lease(), std::nullopt}, stream,
                       [&stream](const Victory& victory) {
                         v3lockpb::LockResponse response;
                         *response.mutable_header() = victory.won;
                         response.set_key(victory.key.key());
                         stream.Send(response);
                       });
      });
}

}  // namespace quorate::service
