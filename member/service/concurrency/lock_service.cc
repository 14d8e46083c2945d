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
  requests::Txn(
      replica, std::move(caller), std::move(txn),
      AfterTxn(std::move(reply), WithHeader<v3lockpb::UnlockResponse, etcdserverpb::TxnResponse>));
}

}  // namespace

void AddLockService(rpc::Router& router, Watches& watches) {
  EtcdMethods(router, watches.host(), "Lock", "v3lockpb").Add("Unlock", Unlock);
  router.Blocking<v3lockpb::LockRequest, v3lockpb::LockResponse>(
      "/v3lockpb.Lock/Lock",
      [&watches](const rpc::CallContext& context, const v3lockpb::LockRequest& request,
                 rpc::Stream& stream) -> rpc::Router::OpenResult {
        QUORATE_ASSIGN_OR_RETURN(watch::Hub* const hub, watches.Open());
        return StartLockWaiter(*hub, StreamCaller(watches.host(), context),
                               {request.name(), request.lease(), std::nullopt}, stream,
                               [&stream](const Acquisition& acquisition) {
                                 v3lockpb::LockResponse response;
                                 *response.mutable_header() = acquisition.acquired;
                                 response.set_key(acquisition.key.key());
                                 stream.Send(response);
                               });
      });
}

}  // namespace quorate::service
