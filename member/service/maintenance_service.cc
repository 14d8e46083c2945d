#include "member/service/maintenance_service.h"

#include <algorithm>

#include "member/common/api/maintenance.pb.h"
#include "member/common/base/version.h"
#include "member/raft/membership.h"
#include "member/replica/replica.h"
#include "member/requests/requests.h"
#include "member/service/etcd_methods.h"
#include "member/service/for_root.h"
#include "member/store/hash.h"
#include "member/store/lookup.h"

namespace quorate::service {
namespace {

namespace pb = etcdserverpb;
using replica::Replica;
using requests::Consistency;

pb::StatusResponse Describe(const Replica& replica) {
  pb::StatusResponse status;
  status.set_version(std::string(kEtcdServerVersion));
  status.set_storageversion(std::string(kEtcdClusterVersion));
  status.set_dbsize(static_cast<int64_t>(replica.SizeBytes()));
  // Never zero, as in etcd: JSON leaves a zero out, and scripts read this field.
  status.set_dbsizeinuse(std::max<int64_t>(static_cast<int64_t>(replica.store().bytes()), 1));
  status.set_dbsizequota(replica.QuotaBytes());
  status.set_leader(Raw(replica.core().leader()));
  status.set_raftterm(Raw(replica.core().term()));
  status.set_raftindex(Raw(replica.core().log().committed()));
  status.set_raftappliedindex(replica.store().applied().index());
  status.set_islearner(raft::IsLearner(replica.store().configuration(), replica.id()));
  status.mutable_downgradeinfo();
  if (replica.health().stalled()) status.add_errors("a write to the member's disk hangs");
  if (status.leader() == 0) status.add_errors(errors::NoLeader.text);
  for (const pb::AlarmMember& alarm : replica.store().alarms().List()) {
    const std::string member =
        alarm.memberid() == 0 ? "" : fmt::format("memberID:{} ", alarm.memberid());
    const std::string type = pb::AlarmType_IsValid(alarm.alarm())
                                 ? pb::AlarmType_Name(alarm.alarm())
                                 : std::to_string(alarm.alarm());
    status.add_errors(fmt::format("{}alarm:{}", member, type));
  }
  return status;
}

void Status(Replica& replica, api::Caller caller, pb::StatusRequest /*request*/,
            Reply<pb::StatusResponse> reply) {
  requests::Read(replica, std::move(caller), Consistency::kSerializable,
                 Then<store::Principal>(std::move(reply), [&replica](const store::Principal&) {
                   return Describe(replica);
                 }));
}

void Alarm(Replica& replica, api::Caller caller, pb::AlarmRequest request,
           Reply<pb::AlarmResponse> reply) {
  if (request.action() == pb::AlarmRequest::GET) {
    const auto list = [&replica, type = request.alarm()](const store::Principal&) {
      pb::AlarmResponse response;
      for (auto& alarm : replica.store().alarms().List(type))
        *response.add_alarms() = std::move(alarm);
      return response;
    };
    return requests::Read(replica, std::move(caller), Consistency::kLinearizable,
                          Then<store::Principal>(std::move(reply), list));
  }
  api::Command command;
  *command.mutable_alarm() = std::move(request);
  requests::Write(replica, std::move(caller), std::move(command),
                  Then<api::Result>(std::move(reply),
                                    [](const api::Result& result) { return result.alarm(); }));
}

// Calls `kHandler` if the caller is root.
template <typename Request, typename Response,
          void (*kHandler)(Replica&, const Request&, Reply<Response>)>
void ForRoot(Replica& replica, api::Caller caller, Request request, Reply<Response> reply) {
  HandleIfRoot(replica, std::move(caller), std::move(request), std::move(reply), kHandler);
}

void MoveLeader(Replica& replica, const pb::MoveLeaderRequest& request,
                Reply<pb::MoveLeaderResponse> reply) {
  replica.MoveLeader(MemberId{request.targetid()}, ThenReply(std::move(reply)));
}

void Defragment(Replica& replica, const pb::DefragmentRequest& /*request*/,
                Reply<pb::DefragmentResponse> reply) {
  replica.AwaitSweep(
      [&replica, done = ThenReply(std::move(reply))](const absl::Status& swept) mutable {
        if (!swept.ok()) return done(swept);
        replica.Reclaim(std::move(done));
      });
}

// Computes the hash in a worker queue, and sets it in `response`.
template <typename Response>
void ComputeHash(Replica& replica, etcd::Revision revision, Response response,
                 Reply<Response> reply) {
  response.mutable_header()->set_revision(replica.store().history().revision());
  const auto shared = std::make_shared<Response>(std::move(response));
  replica.OffloadOrRefuse(
      WorkerQueue::kMaintenance,
      [shared, hash = store::HistoryHash(replica.store(), revision)]() mutable -> absl::Status {
        QUORATE_ASSIGN_OR_RETURN(const uint32_t value,
                                 hash.Compute(std::is_same_v<Response, pb::HashResponse>));
        shared->set_hash(value);
        return absl::OkStatus();
      },
      [&replica, shared, start = replica.environment().clock.Now(),
       reply = std::move(reply)](const absl::Status& status) mutable {
        if (absl::IsDataLoss(status)) replica.Fail(status);
        if (!status.ok()) return reply(status);
        replica::Stats& stats = replica.stats();
        (std::is_same_v<Response, pb::HashResponse> ? stats.hashes : stats.revision_hashes)
            .AddSeconds(replica.environment().clock.Now() - start);
        reply(std::move(*shared));
      });
}

void Hash(Replica& replica, const pb::HashRequest& /*request*/, Reply<pb::HashResponse> reply) {
  ComputeHash(replica, replica.store().history().revision(), pb::HashResponse(), std::move(reply));
}

void HashKv(Replica& replica, const pb::HashKVRequest& request, Reply<pb::HashKVResponse> reply) {
  const store::History& history = replica.store().history();
  const etcd::Revision revision = request.revision() > 0 ? request.revision() : history.revision();
  if (absl::Status readable = store::CheckRevision(history, revision); !readable.ok()) {
    return reply(std::move(readable));
  }
  pb::HashKVResponse response;
  response.set_compact_revision(history.compacted());
  response.set_hash_revision(revision);
  ComputeHash(replica, revision, std::move(response), std::move(reply));
}

void Downgrade(Replica& /*replica*/, const pb::DowngradeRequest& /*request*/,
               Reply<pb::DowngradeResponse> reply) {
  reply(
      absl::UnimplementedError("downgrade is not supported; to go to etcd, save a snapshot and "
                               "restore it with etcdutl"));
}

}  // namespace

void AddMaintenanceService(rpc::Router& router, host::Host& host) {
  EtcdMethods methods(router, host, "Maintenance");
  methods.Add("Status", Status, [](const pb::StatusRequest&) { return true; });
  methods.Add("Alarm", Alarm);
  methods.Add("MoveLeader", &ForRoot<pb::MoveLeaderRequest, pb::MoveLeaderResponse, MoveLeader>);
  methods.Add("Defragment", &ForRoot<pb::DefragmentRequest, pb::DefragmentResponse, Defragment>);
  methods.Add("Hash", &ForRoot<pb::HashRequest, pb::HashResponse, Hash>);
  methods.Add("HashKV", &ForRoot<pb::HashKVRequest, pb::HashKVResponse, HashKv>);
  methods.Add("Downgrade", &ForRoot<pb::DowngradeRequest, pb::DowngradeResponse, Downgrade>);
}

}  // namespace quorate::service
