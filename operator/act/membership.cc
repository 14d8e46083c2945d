#include "operator/act/membership.h"

#include "member/common/client/methods.h"
#include "operator/act/admin_calls.h"

namespace quorate::act {

admin::v1::FoundRequest BootstrapRequest(const observe::View& view,
                                         const model::ConfigMember& seed_member) {
  return RequestToBootstrap(view.observed, seed_member, view.secrets->RootPassword());
}

absl::Status Execute(const model::BootstrapSeed& step, const observe::View& view,
                     io::MemberClient& members) {
  admin::v1::FoundRequest request = BootstrapRequest(view, step.seed_member);
  if (step.cluster_id) request.set_cluster_id(Raw(*step.cluster_id));
  return members.Call(step.seed_member.name, client::kFound, request).status();
}

absl::Status Execute(const model::Join& step, const observe::View& view,
                     io::MemberClient& members) {
  return members.Call(step.learner.name, client::kJoin, RequestToJoin(view.observed, step.learner))
      .status();
}

absl::Status Execute(const model::ChangeMembership& step, const observe::View& view,
                     io::MemberClient& members) {
  QUORATE_RETURN_IF_ERROR(ResultOf(members.Call(step.leader, client::kChangeMembership,
                                                RequestToChange(view.observed, step.change))));
  if (step.change.action != model::Action::kAddLearner) return absl::OkStatus();
  return Execute(model::Join{step.change.subject}, view, members);
}

absl::Status Execute(const model::ClearAlarm& step, io::MemberClient& members) {
  etcdserverpb::AlarmRequest request;
  request.set_action(etcdserverpb::AlarmRequest::DEACTIVATE);
  request.set_alarm(step.alarm == model::AlarmType::kNoSpace ? etcdserverpb::NOSPACE
                                                             : etcdserverpb::CORRUPT);
  request.set_memberid(Raw(step.member));
  return members.Call(step.leader, client::kAlarm, request).status();
}

absl::Status Execute(const model::PromoteStandby& step, io::MemberClient& members) {
  admin::v1::PromoteRequest request;
  request.set_id(step.id);
  request.set_force(step.force);
  request.set_generation(step.generation);
  return members.Call(step.leader, client::kPromote, request).status();
}

absl::Status Execute(const model::MoveLeader& step, io::MemberClient& members) {
  etcdserverpb::MoveLeaderRequest request;
  request.set_targetid(Raw(step.target.id));
  return members.Call(step.leader, client::kMoveLeader, request).status();
}

}  // namespace quorate::act
