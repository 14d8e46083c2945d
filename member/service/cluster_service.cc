#include "member/service/cluster_service.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "member/common/api/cluster.pb.h"
#include "member/raft/membership.h"
#include "member/replica/replica.h"
#include "member/requests/requests.h"
#include "member/service/etcd_methods.h"
#include "member/service/peer_urls.h"

namespace quorate::service {
namespace {

namespace pb = etcdserverpb;
using api::Refusal;
using replica::Replica;

// Uses etcd's error where etcd has one.
absl::Status ToError(const Refusal& refusal) {
  switch (refusal.reason()) {
    case Refusal::NOT_LEADER:
      return errors::NoLeader();
    case Refusal::WOULD_LOSE_QUORUM:
      return errors::Unhealthy();
    case Refusal::NOT_A_LEARNER:
      return errors::NotALearner();
    case Refusal::LEARNER_BEHIND:
      return errors::LearnerNotReady();
    case Refusal::UNKNOWN_MEMBER:
      return errors::MemberNotFound();
    case Refusal::ID_IN_USE:
      return errors::MemberExists();
    case Refusal::URL_IN_USE:
      return errors::PeerUrlExists();
    case Refusal::TOO_MANY_LEARNERS:
      return errors::TooManyLearners();
    case Refusal::TOO_FEW_STARTED:
      return errors::TooFewStarted();
    case Refusal::CHANGE_IN_PROGRESS:
      return errors::ChangeInProgress();
    default:
      return absl::FailedPreconditionError("etcdserver: re-configuration failed: " +
                                           refusal.detail());
  }
}

// etcd has another error for a removal that would lose the quorum, if too few of the remaining
// voters have ever started. That includes the removal of the only member.
bool LeavesTooFewStarted(api::Configuration configuration, uint64_t removed) {
  auto& members = *configuration.mutable_members();
  const auto leaving = std::ranges::find(members, removed, &api::Member::id);
  if (leaving != members.end()) members.erase(leaving);
  return !raft::HasMajority(configuration, [&](MemberId id) {
    return raft::FindMember(configuration, id)->incarnation() != 0;
  });
}

template <typename Response>
Response ListMembers(const api::Configuration& configuration) {
  Response response;
  // In etcd this service's headers have no revision.
  response.mutable_header();
  for (const api::Member& member : configuration.members()) {
    pb::Member& listed = *response.add_members();
    listed.set_id(member.id());
    listed.set_name(member.name());
    *listed.mutable_peerurls() = member.peer_urls();
    *listed.mutable_clienturls() = member.client_urls();
    listed.set_islearner(member.role() == api::Member::LEARNER);
  }
  return response;
}

template <typename Response>
void Change(Replica& replica, api::Caller caller, api::MembershipChange change,
            Reply<Response> reply) {
  if (!HasValidPeerUrls(change)) return reply(errors::InvalidMemberUrls());
  const bool too_few_started =
      change.has_remove() && LeavesTooFewStarted(replica.store().configuration(), change.remove());
  const auto respond =
      [too_few_started](const api::ChangeOutcome& outcome) -> absl::StatusOr<Response> {
    if (outcome.has_applied()) return ListMembers<Response>(outcome.applied().configuration());
    const bool loses_quorum = outcome.refused().reason() == Refusal::WOULD_LOSE_QUORUM;
    return loses_quorum && too_few_started ? errors::TooFewStarted() : ToError(outcome.refused());
  };
  replica.ChangeMembership(std::move(caller), std::move(change),
                           Then<api::ChangeOutcome>(std::move(reply), respond));
}

void Add(Replica& replica, api::Caller caller, pb::MemberAddRequest request,
         Reply<pb::MemberAddResponse> reply) {
  pb::Member added;
  added.set_id(replica.environment().random.Next());
  added.set_islearner(request.islearner());
  // etcd respells and sorts the URLs here, but not in an update.
  for (const std::string& text : request.peerurls()) {
    const absl::StatusOr<net::Url> url = net::Url::Parse(StdView(absl::StripAsciiWhitespace(text)));
    added.add_peerurls(url.ok() ? url->text : text);
  }
  std::sort(added.mutable_peerurls()->begin(), added.mutable_peerurls()->end());

  api::MembershipChange change;
  api::Member& member = *change.mutable_add();
  member.set_id(added.id());
  member.set_role(added.islearner() ? api::Member::LEARNER : api::Member::JOINING_VOTER);
  *member.mutable_peer_urls() = added.peerurls();
  Change(replica, std::move(caller), std::move(change),
         Then<pb::MemberAddResponse>(std::move(reply), [added](pb::MemberAddResponse response) {
           *response.mutable_member() = added;
           return response;
         }));
}

void Remove(Replica& replica, api::Caller caller, pb::MemberRemoveRequest request,
            Reply<pb::MemberRemoveResponse> reply) {
  api::MembershipChange change;
  change.set_remove(request.id());
  Change(replica, std::move(caller), std::move(change), std::move(reply));
}

void Update(Replica& replica, api::Caller caller, pb::MemberUpdateRequest request,
            Reply<pb::MemberUpdateResponse> reply) {
  api::MembershipChange change;
  change.mutable_move()->set_id(request.id());
  *change.mutable_move()->mutable_peer_urls() = std::move(*request.mutable_peerurls());
  Change(replica, std::move(caller), std::move(change), std::move(reply));
}

void Promote(Replica& replica, api::Caller caller, pb::MemberPromoteRequest request,
             Reply<pb::MemberPromoteResponse> reply) {
  api::MembershipChange change;
  change.set_promote(request.id());
  Change(replica, std::move(caller), std::move(change), std::move(reply));
}

void List(Replica& replica, api::Caller caller, pb::MemberListRequest request,
          Reply<pb::MemberListResponse> reply) {
  using requests::Consistency;
  requests::Read(replica, std::move(caller),
                 request.linearizable() ? Consistency::kLinearizable : Consistency::kSerializable,
                 Then<store::Principal>(std::move(reply), [&replica](const store::Principal&) {
                   return ListMembers<pb::MemberListResponse>(replica.store().configuration());
                 }));
}

}  // namespace

void AddClusterService(rpc::Router& router, host::Host& host) {
  EtcdMethods methods(router, host, "Cluster");
  methods.Add("MemberAdd", Add);
  methods.Add("MemberRemove", Remove);
  methods.Add("MemberUpdate", Update);
  methods.Add("MemberPromote", Promote);
  methods.Add("MemberList", List);
}

}  // namespace quorate::service
