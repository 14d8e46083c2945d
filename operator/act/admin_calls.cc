#include "operator/act/admin_calls.h"

#include <fmt/core.h>

#include "operator/model/names.h"

namespace quorate::act {
namespace {

// The name and URLs are those of the member's flags. If they differed, the member would correct
// them with a configuration change of its own.
api::Member LearnerEntry(const model::Observed& observed, const model::ConfigMember& entry) {
  const model::Addresses addresses(observed.cluster, *observed.state);
  api::Member member;
  member.set_id(Raw(entry.id));
  member.set_role(api::Member::LEARNER);
  member.set_incarnation(Raw(entry.incarnation));
  member.set_name(entry.name);
  member.add_peer_urls(addresses.PeerUrl(entry.name));
  for (const std::string& url : addresses.ClientUrls(entry.name)) member.add_client_urls(url);
  return member;
}

}  // namespace

admin::v1::FoundRequest RequestToBootstrap(const model::Observed& observed,
                                           const model::ConfigMember& seed_member,
                                           const std::string& root_password) {
  admin::v1::FoundRequest request;
  request.set_cluster_id(Raw(observed.state->cluster_id));
  *request.mutable_member() = LearnerEntry(observed, seed_member);
  request.set_root_password(root_password);
  request.set_enable_auth(observed.state->auth);
  return request;
}

admin::v1::JoinRequest RequestToJoin(const model::Observed& observed,
                                     const model::ConfigMember& learner) {
  admin::v1::JoinRequest request;
  request.set_cluster_id(Raw(observed.state->cluster_id));
  request.set_member_id(Raw(learner.id));
  request.set_incarnation(Raw(learner.incarnation));
  return request;
}

api::MembershipChange RequestToChange(const model::Observed& observed,
                                      const model::MembershipChange& change) {
  api::MembershipChange request;
  if (change.action == model::Action::kAddLearner) {
    *request.mutable_add() = LearnerEntry(observed, change.subject);
  } else if (change.action == model::Action::kPromote) {
    request.set_promote(Raw(change.subject.id));
  } else {
    request.set_remove(Raw(change.subject.id));
  }
  request.set_expected_index(Raw(change.basis));
  request.set_request_id(change.request_id);
  return request;
}

absl::Status StatusOfRefusal(const api::Refusal& refusal) {
  const std::string message = fmt::format("the leader refused: {} ({})", refusal.detail(),
                                          api::Refusal::Reason_Name(refusal.reason()));
  switch (refusal.reason()) {
    case api::Refusal::NOT_LEADER:
    case api::Refusal::CHANGE_IN_PROGRESS:
    case api::Refusal::LEARNER_BEHIND:
    case api::Refusal::STALE_EXPECTATION:
      return absl::AbortedError(message);
    default:
      return absl::FailedPreconditionError(message);
  }
}

absl::Status ResultOf(const absl::StatusOr<api::ChangeOutcome>& response) {
  return response.ok() && response->has_refused() ? StatusOfRefusal(response->refused())
                                                  : response.status();
}

}  // namespace quorate::act
