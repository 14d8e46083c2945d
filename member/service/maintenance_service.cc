#include "member/service/maintenance_service.h"

#include "member/api/maintenance.pb.h"
#include "member/base/version.h"
#include "member/raft/membership.h"
#include "member/replica/replica.h"
#include "member/replica/requests.h"
#include "member/service/etcd_methods.h"

namespace quorate::service {
namespace {

namespace pb = etcdserverpb;
using replica::Consistency;
using replica::Replica;

pb::StatusResponse Describe(const Replica& replica) {
  pb::StatusResponse status;
  status.set_version(std::string(kEtcdServerVersion));
  status.set_storageversion(std::string(kEtcdClusterVersion));
  status.set_dbsize(static_cast<int64_t>(replica.engine().SizeBytes()));
  status.set_dbsizeinuse(status.dbsize());
  status.set_leader(Raw(replica.core().leader()));
  status.set_raftterm(Raw(replica.core().term()));
  status.set_raftindex(Raw(replica.core().log().committed()));
  status.set_raftappliedindex(replica.store().applied().index());
  status.set_islearner(raft::IsLearner(replica.store().configuration(), replica.id()));
  status.mutable_downgradeinfo();
  if (status.leader() == 0) status.add_errors(errors::NoLeader.text);
  return status;
}

void Status(Replica& replica, api::Caller caller, pb::StatusRequest /*request*/,
            Reply<pb::StatusResponse> reply) {
  replica::Read(replica, std::move(caller), Consistency::kSerializable,
                Then<store::Principal>(std::move(reply), [&replica](const store::Principal&) {
                  return Describe(replica);
                }));
}

// A member raises no alarms, so the list is empty.
void Alarm(Replica& replica, api::Caller caller, pb::AlarmRequest request,
           Reply<pb::AlarmResponse> reply) {
  if (request.action() != pb::AlarmRequest::GET) {
    return reply(absl::UnimplementedError("alarms can be listed, but not raised or cleared"));
  }
  replica::Read(replica, std::move(caller), Consistency::kLinearizable,
                Then<store::Principal>(
                    std::move(reply), [](const store::Principal&) { return pb::AlarmResponse(); }));
}

void MoveLeader(Replica& replica, api::Caller caller, pb::MoveLeaderRequest request,
                Reply<pb::MoveLeaderResponse> reply) {
  replica::RequireRoot(replica, std::move(caller),
                       [&replica, target = MemberId{request.targetid()},
                        done = ThenAnswer(std::move(reply))](const absl::Status& allowed) mutable {
                         if (!allowed.ok()) return done(allowed);
                         replica.MoveLeader(target, std::move(done));
                       });
}

}  // namespace

void AddMaintenanceService(Router& router, replica::Host& host) {
  EtcdMethods methods(router, host, "Maintenance");
  methods.Add("Status", "maintenance/status", Status,
              [](const pb::StatusRequest&) { return true; });
  methods.Add("Alarm", "maintenance/alarm", Alarm);
  methods.Add("MoveLeader", "maintenance/transfer-leadership", MoveLeader);
}

}  // namespace quorate::service
