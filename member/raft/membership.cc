#include "member/raft/membership.h"

#include <absl/container/inlined_vector.h>
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <optional>

namespace quorate::raft {
namespace {

using api::Member;
using api::Refusal;
using MaybeRefusal = std::optional<Refusal>;

// Enough for a caller that retries after an unknown outcome to still find its receipt.
constexpr int kReceiptsKept = 32;

// Edits a copy of a configuration, and refuses what would be unsafe.
class ConfigurationEditor {
 public:
  ConfigurationEditor(api::Configuration& configuration, std::span<const PeerView> peers,
                      const Settings& settings)
      : configuration_(configuration), peers_(peers), settings_(settings) {}

  MaybeRefusal Apply(const api::MembershipChange& change) {
    switch (change.change_case()) {
      case api::MembershipChange::kAdd:
        return Add(change.add());
      case api::MembershipChange::kPromote:
        return Promote(change.promote());
      case api::MembershipChange::kRemove:
        return Remove(change.remove());
      case api::MembershipChange::kMove:
        return Move(change.move());
      case api::MembershipChange::kAnnounce:
        return Announce(change.announce());
      case api::MembershipChange::CHANGE_NOT_SET:
        break;
    }
    return Refuse(Refusal::MALFORMED, "the request names no change");
  }

 private:
  MaybeRefusal Add(const Member& added) {
    const bool learner = added.role() == Member::LEARNER;
    if (added.id() == 0 || (!learner && added.role() != Member::JOINING_VOTER)) {
      return Refuse(Refusal::MALFORMED, "a new member needs an id, and cannot start with a vote");
    }
    if (Find(added.id()) != members().end() || WasRemoved(configuration_, MemberId{added.id()})) {
      return Refuse(Refusal::ID_IN_USE, fmt::format("id {:x} has been used", added.id()));
    }
    if (MaybeRefusal refusal = CheckUrls(added)) return refusal;
    if (MaybeRefusal refusal = learner ? CheckRoomForLearner() : CheckRoomForVoter())
      return refusal;
    members().Add(Member(added));
    std::sort(members().begin(), members().end(),
              [](const Member& a, const Member& b) { return a.id() < b.id(); });
    return std::nullopt;
  }

  MaybeRefusal Promote(uint64_t id) {
    const auto member = Find(id);
    if (member == members().end()) return Unknown(id);
    if (member->role() == Member::VOTER) {
      return Refuse(Refusal::NOT_A_LEARNER, fmt::format("member {:x} is a voter", id));
    }
    // Without a recorded incarnation, a wiped disk could come back and vote under this id.
    const PeerView peer = View(MemberId{id});
    if (member->incarnation() == 0 || !peer.caught_up) {
      return Refuse(Refusal::LEARNER_BEHIND,
                    fmt::format("member {:x} is not ready: active={} serving={} applied={}", id,
                                peer.active, peer.serving, Raw(peer.applied)));
    }
    if (member->role() == Member::LEARNER) {
      if (MaybeRefusal refusal = CheckVoterLimit()) return refusal;
    }
    member->set_role(Member::VOTER);
    return CheckQuorum();
  }

  MaybeRefusal Remove(uint64_t id) {
    const auto member = Find(id);
    if (member == members().end()) return Unknown(id);
    const bool voter = member->role() == Member::VOTER;
    members().erase(member);
    configuration_.add_removed(id);
    return voter ? CheckQuorum() : std::nullopt;
  }

  MaybeRefusal Move(const Member& moved) {
    const auto member = Find(moved.id());
    if (member == members().end()) return Unknown(moved.id());
    if (MaybeRefusal refusal = CheckUrls(moved)) return refusal;
    *member->mutable_peer_urls() = moved.peer_urls();
    return std::nullopt;
  }

  MaybeRefusal Announce(const Member& announced) {
    const auto member = Find(announced.id());
    if (member == members().end()) return Unknown(announced.id());
    if (member->incarnation() != 0 && member->incarnation() != announced.incarnation()) {
      return Refuse(Refusal::WRONG_INCARNATION,
                    fmt::format("member {:x} is recorded with another disk", announced.id()));
    }
    member->set_incarnation(announced.incarnation());
    member->set_name(announced.name());
    member->set_format(announced.format());
    *member->mutable_client_urls() = announced.client_urls();
    return std::nullopt;
  }

  MaybeRefusal CheckUrls(const Member& member) const {
    if (member.peer_urls().empty()) return Refuse(Refusal::MALFORMED, "a member needs a peer URL");
    for (const Member& other : configuration_.members()) {
      if (other.id() == member.id()) continue;
      const auto url = std::ranges::find_first_of(member.peer_urls(), other.peer_urls());
      if (url == member.peer_urls().end()) continue;
      return Refuse(Refusal::URL_IN_USE, fmt::format("member {:x} has {}", other.id(), *url));
    }
    return std::nullopt;
  }

  MaybeRefusal CheckRoomForLearner() const {
    if (Learners() < settings_.max_learners) return std::nullopt;
    return Refuse(
        Refusal::TOO_MANY_LEARNERS,
        fmt::format("at most {} at a time; promote or remove one first", settings_.max_learners));
  }

  // As in etcd, the members that have started must be a majority of the larger cluster.
  MaybeRefusal CheckRoomForVoter() const {
    if (MaybeRefusal refusal = CheckVoterLimit()) return refusal;
    const int voters = configuration_.members_size() - Learners();
    const auto started = std::ranges::count_if(configuration_.members(), [](const Member& member) {
      return member.role() != Member::LEARNER && member.incarnation() != 0;
    });
    if (voters == 1 || started > (voters + 1) / 2) return std::nullopt;
    return Refuse(Refusal::TOO_FEW_STARTED,
                  fmt::format("only {} of {} voters have started", started, voters));
  }

  MaybeRefusal CheckVoterLimit() const {
    if (configuration_.members_size() - Learners() < kMaxVoters) return std::nullopt;
    return Refuse(Refusal::TOO_MANY_VOTERS, fmt::format("at most {} voters", kMaxVoters));
  }

  MaybeRefusal CheckQuorum() const {
    const auto active = [&](MemberId id) { return id == settings_.self || View(id).active; };
    if (HasMajority(configuration_, active)) return std::nullopt;
    return Refuse(Refusal::WOULD_LOSE_QUORUM,
                  "the reachable voters would not be a majority after this change");
  }

  static Refusal Unknown(uint64_t id) {
    return Refuse(Refusal::UNKNOWN_MEMBER, fmt::format("there is no member {:x}", id));
  }

  int Learners() const {
    return static_cast<int>(
        std::ranges::count(configuration_.members(), Member::LEARNER, &Member::role));
  }

  PeerView View(MemberId id) const {
    const auto found = std::ranges::find(peers_, id, &PeerView::id);
    return found == peers_.end() ? PeerView{} : *found;
  }

  google::protobuf::RepeatedPtrField<Member>& members() {
    return *configuration_.mutable_members();
  }

  google::protobuf::RepeatedPtrField<Member>::iterator Find(uint64_t id) {
    return std::ranges::find(members(), id, &Member::id);
  }

  api::Configuration& configuration_;
  std::span<const PeerView> peers_;
  const Settings& settings_;
};

}  // namespace

const Member* FindMember(const api::Configuration& configuration, MemberId id) {
  const auto found = std::ranges::find(configuration.members(), Raw(id), &Member::id);
  return found == configuration.members().end() ? nullptr : &*found;
}

bool IsVoter(const api::Configuration& configuration, MemberId id) {
  const Member* member = FindMember(configuration, id);
  return member != nullptr && member->role() == Member::VOTER;
}

bool IsLearner(const api::Configuration& configuration, MemberId id) {
  const Member* member = FindMember(configuration, id);
  return member != nullptr && member->role() == Member::LEARNER;
}

bool WasRemoved(const api::Configuration& configuration, MemberId id) {
  return std::ranges::count(configuration.removed(), Raw(id)) > 0;
}

uint64_t MajorityValue(const api::Configuration& configuration,
                       absl::FunctionRef<uint64_t(MemberId)> value) {
  absl::InlinedVector<uint64_t, kMaxVoters> values;
  for (const Member& member : configuration.members()) {
    if (member.role() == Member::VOTER) values.push_back(value(MemberId{member.id()}));
  }
  if (values.empty()) return 0;
  std::sort(values.begin(), values.end(), std::greater());
  return values[values.size() / 2];
}

bool HasMajority(const api::Configuration& configuration,
                 absl::FunctionRef<bool(MemberId)> agrees) {
  return MajorityValue(configuration, [&](MemberId id) { return agrees(id) ? 1 : 0; }) == 1;
}

Refusal Refuse(Refusal::Reason reason, std::string detail) {
  Refusal refusal;
  refusal.set_reason(reason);
  refusal.set_detail(std::move(detail));
  return refusal;
}

std::variant<api::Configuration, Refusal> DecideChange(const api::Configuration& current,
                                                       const api::MembershipChange& change,
                                                       std::span<const PeerView> peers,
                                                       const Settings& settings) {
  if (change.expected_index() != 0 && change.expected_index() != current.index()) {
    return Refuse(Refusal::STALE_EXPECTATION,
                  fmt::format("expected configuration index {}, but the current index is {}",
                              change.expected_index(), current.index()));
  }
  api::Configuration next = current;
  if (MaybeRefusal refusal = ConfigurationEditor(next, peers, settings).Apply(change))
    return *std::move(refusal);
  if (!change.request_id().empty()) {
    if (next.receipts_size() == kReceiptsKept) next.mutable_receipts()->DeleteSubrange(0, 1);
    next.add_receipts()->set_request_id(change.request_id());
  }
  return next;
}

}  // namespace quorate::raft
