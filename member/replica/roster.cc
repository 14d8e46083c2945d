#include "member/replica/roster.h"

#include "member/base/log.h"
#include "member/raft/membership.h"

namespace quorate::replica {
namespace {

bool HasOtherDisk(const api::Configuration& configuration, MemberId id, Incarnation incarnation) {
  const api::Member* member = raft::FindMember(configuration, id);
  return member != nullptr && member->incarnation() != 0 &&
         Incarnation{member->incarnation()} != incarnation;
}

std::string RemovedReason(MemberId id) {
  return fmt::format(
      "member {:x} was removed from the cluster; to bring this machine back, add a new member and "
      "start it with an empty data directory",
      Raw(id));
}

std::string Describe(const api::Configuration& configuration) {
  std::string text;
  for (const api::Member& member : configuration.members()) {
    text += fmt::format("{}{:x}{}", text.empty() ? "" : ",", member.id(),
                        member.role() == api::Member::VOTER ? "" : "(learner)");
  }
  return text;
}

}  // namespace

std::optional<std::string> Roster::Dismissal(MemberId id, Incarnation incarnation) const {
  const api::Configuration& committed = context_.store->configuration();
  if (raft::WasRemoved(committed, id)) return RemovedReason(id);
  if (HasOtherDisk(committed, id, incarnation)) {
    return fmt::format(
        "the cluster knows member {:x} with another data directory, so this one may have "
        "forgotten its votes; remove the member, add a new one, and start that with an empty "
        "data directory",
        Raw(id));
  }
  return std::nullopt;
}

std::optional<std::string> Roster::OwnDismissal() const {
  return Dismissal(context_.self, incarnation_);
}

bool Roster::Admit(MemberId from, Incarnation incarnation) const {
  if (std::optional<std::string> reason = Dismissal(from, incarnation)) {
    Dismiss(from, incarnation, *std::move(reason));
    return false;
  }
  return !IsImpostor(from, incarnation);
}

bool Roster::IsImpostor(MemberId from, Incarnation incarnation) const {
  return HasOtherDisk(context_.core.log().configuration(), from, incarnation);
}

void Roster::Probe(MemberId peer) const {
  api::PeerMessage message;
  message.mutable_probe();
  context_.Send(peer, message);
}

void Roster::Dismiss(MemberId id, Incarnation incarnation, std::string reason) const {
  api::PeerMessage message;
  message.mutable_dismissal()->set_incarnation(Raw(incarnation));
  message.mutable_dismissal()->set_reason(std::move(reason));
  context_.Send(id, message);
}

void Roster::Update() {
  const api::Configuration& applied = context_.store->configuration();
  const api::Configuration& latest = context_.core.log().configuration();
  const raft::Position position{LogIndex{latest.index()}, context_.core.log().last().term};
  if (applied.index() == applied_index_ && position == latest_) return;
  if (applied.index() != applied_index_) {
    LogInfo("applied a configuration index={} members={}", applied.index(), Describe(applied));
  }
  applied_index_ = applied.index();
  latest_ = position;

  // Only the leader tells a removed member unasked. If that member asked for its own removal, the
  // answer is then ahead of the news on the same connection.
  for (const api::Member& peer : peers_) {
    const MemberId id{peer.id()};
    if (context_.core.leadership() == nullptr || !raft::WasRemoved(applied, id)) continue;
    Dismiss(id, Incarnation{peer.incarnation()}, RemovedReason(id));
  }
  // A member whose removal is not applied yet stays connected, so that it can be told.
  peers_.assign(latest.members().begin(), latest.members().end());
  for (const api::Member& member : applied.members()) {
    if (!raft::FindMember(latest, MemberId{member.id()})) peers_.push_back(member);
  }
  std::erase_if(peers_,
                [&](const api::Member& peer) { return MemberId{peer.id()} == context_.self; });
  context_.environment.transport.SetPeers(peers_);
}

void Roster::Tick() {
  if (context_.has_leader() || context_.now < next_probe_) return;
  next_probe_ = context_.now + context_.options.election_timeout;
  for (const api::Member& peer : peers_) Probe(MemberId{peer.id()});
}

}  // namespace quorate::replica
