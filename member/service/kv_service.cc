#include "member/service/kv_service.h"

#include "member/replica/replica.h"
#include "member/replica/requests.h"
#include "member/service/etcd_methods.h"
#include "member/store/validate.h"

namespace quorate::service {
namespace {

namespace pb = etcdserverpb;
using replica::Replica;

void Put(Replica& replica, api::Caller caller, pb::PutRequest request,
         Reply<pb::PutResponse> reply) {
  if (absl::Status valid = store::Validate(request); !valid.ok()) return reply(std::move(valid));
  api::Command command;
  *command.mutable_put() = std::move(request);
  replica::Write(replica, std::move(caller), std::move(command),
                 Then<api::Result>(std::move(reply), [](api::Result result) {
                   return std::move(*result.mutable_put());
                 }));
}

void DeleteRange(Replica& replica, api::Caller caller, pb::DeleteRangeRequest request,
                 Reply<pb::DeleteRangeResponse> reply) {
  if (absl::Status valid = store::Validate(request); !valid.ok()) return reply(std::move(valid));
  api::Command command;
  *command.mutable_delete_range() = std::move(request);
  replica::Write(replica, std::move(caller), std::move(command),
                 Then<api::Result>(std::move(reply), [](api::Result result) {
                   return std::move(*result.mutable_delete_range());
                 }));
}

void Compact(Replica& replica, api::Caller caller, pb::CompactionRequest request,
             Reply<pb::CompactionResponse> reply) {
  const bool physical = request.physical();
  api::Command command;
  *command.mutable_compact() = std::move(request);
  replica::Write(replica, std::move(caller), std::move(command),
                 [&replica, physical, done = ThenAnswer(std::move(reply))](
                     const absl::StatusOr<api::Result>& result) mutable {
                   if (!result.ok() || !physical) return done(result.status());
                   replica.AwaitSweep(std::move(done));
                 });
}

}  // namespace

void AddKvService(Router& router, replica::Host& host) {
  EtcdMethods methods(router, host, "KV");
  methods.Add("Range", "kv/range", replica::Range,
              [](const pb::RangeRequest& request) { return request.serializable(); });
  methods.Add("Put", "kv/put", Put);
  methods.Add("DeleteRange", "kv/deleterange", DeleteRange);
  methods.Add("Txn", "kv/txn", replica::Txn);
  methods.Add("Compact", "kv/compaction", Compact);
}

}  // namespace quorate::service
