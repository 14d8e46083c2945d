#include "tests/simulation/disk_losses.h"

#include <absl/strings/match.h>

#include <algorithm>

#include "member/raft/membership.h"
#include "member/replica/replica.h"

namespace quorate::simulation {
namespace {

using State = host::Host::State;

// A member runs on until it notices, and its last message may be held up by the network and by a
// pause of the leader, which then counts it as active for an election timeout.
constexpr Duration kTimeToLearnOfLoss = seconds(4);

}  // namespace

bool DiskLosses::IsLost(const api::Configuration& configuration, MemberId id) const {
  const Incarnation recorded{raft::FindMember(configuration, id)->incarnation()};
  return lost_.contains(id) && lost_.at(id) == recorded;
}

bool DiskLosses::HasQuorum(const api::Configuration& configuration, MemberId without) const {
  return raft::HasMajority(
      configuration, [&](MemberId id) { return id != without && !IsLost(configuration, id); });
}

bool DiskLosses::TryToLose(const Machine& machine) {
  const MemberId id = machine.id();
  const api::Configuration& committed = context_.Configuration();
  if (context_.GenerationOf(id) != context_.generation()) return false;
  if (lost_.contains(id) || !HasQuorum(committed, id)) return false;
  for (const auto& [position, configuration] : proposed_) {
    if (configuration.index() > committed.index() && !HasQuorum(configuration, id)) return false;
  }
  lost_.emplace(id, machine.host().incarnation());
  last_loss_ = context_.world.now();
  return true;
}

bool DiskLosses::TryToLoseTail(const Machine& machine) {
  if (!TryToLose(machine)) return false;
  repaired_by_refilling_.insert(machine.id());
  return true;
}

void DiskLosses::LoseWithQuorum(const Machine& machine) {
  const api::Member* member = raft::FindMember(context_.Configuration(), machine.id());
  lost_[machine.id()] = Incarnation{member != nullptr ? member->incarnation() : 0};
  repaired_by_joining_.erase(machine.id());
  repaired_by_refilling_.erase(machine.id());
  quorum_at_risk_ = true;
}

void DiskLosses::OnNewGeneration() {
  proposed_.clear();
  quorum_at_risk_ = !HasQuorum(context_.Configuration(), MemberId{});
}

bool DiskLosses::HasIntactVoter() const {
  return std::ranges::any_of(context_.Configuration().members(), [this](const api::Member& member) {
    return member.role() == api::Member::VOTER && !lost_.contains(MemberId{member.id()});
  });
}

bool DiskLosses::HasLastingDoubt() const {
  return std::ranges::any_of(context_.world.machines(), [this](const auto& machine) {
    if (machine->replica() == nullptr) return false;
    const raft::Log& log = machine->replica()->core().log();
    const auto gone = [&](MemberId id) {
      return lost_.contains(id) && !repaired_by_refilling_.contains(id);
    };
    // The mark does not name a voter whose removal was in the lost entries.
    const auto is_gone_voter = [&](const api::Member& member) {
      return member.role() == api::Member::VOTER && gone(MemberId{member.id()});
    };
    return log.doubt() && (std::ranges::any_of(log.doubt()->witnesses, gone) ||
                           std::ranges::any_of(log.configuration().members(), is_gone_voter));
  });
}

void DiskLosses::OnIdentityDamaged(const Machine& machine) {
  if (machine.host().state() == State::kBlank) repaired_by_joining_.insert(machine.id());
  if (machine.replica() != nullptr) damaged_while_running_.insert(machine.id());
}

bool DiskLosses::ExplainsStop(const Machine& machine) const {
  // A change has made its quorum depend on members that were forced.
  if (quorum_at_risk_ && absl::StrContains(machine.host().reason(), "was forced")) return true;
  const auto lost = lost_.find(machine.id());
  if (lost == lost_.end() || repaired_by_refilling_.contains(machine.id())) return false;
  // The member runs on the lost disk or on what is left of it, or was refused for having another
  // disk.
  const Incarnation disk = machine.host().incarnation();
  return disk == lost->second || disk == Incarnation{} || machine.host().state() == State::kRemoved;
}

void DiskLosses::Observe(const Machine& machine) {
  if (machine.replica() == nullptr) return;
  if (repaired_by_joining_.erase(machine.id()) > 0) lost_.erase(machine.id());
  // Nobody can know of the loss while the member runs on, as it does if its check of the disk
  // hangs.
  if (damaged_while_running_.contains(machine.id()) && ExplainsStop(machine))
    last_loss_ = context_.world.now();
  const raft::Log& log = machine.replica()->core().log();
  if (!log.doubt() && log.durable() == log.last().index &&
      repaired_by_refilling_.erase(machine.id()) > 0) {
    lost_.erase(machine.id());
  }
  if (machine.replica()->core().leadership() == nullptr || context_.safety().Disowns(machine.id()))
    return;
  if (context_.GenerationOf(machine.id()) != context_.generation()) return;
  const api::Configuration& latest = log.configuration();
  const LogIndex index{latest.index()};
  if (index <= log.committed()) return;
  const auto may_return = [&](MemberId id) {
    return !IsLost(latest, id) || repaired_by_refilling_.contains(id);
  };
  const bool is_new = proposed_.try_emplace({latest.index(), log.TermAt(index)}, latest).second;
  if (!is_new || raft::HasMajority(latest, may_return)) return;
  context_.Require(quorum_at_risk_ || context_.world.now() - last_loss_ < kTimeToLearnOfLoss,
                   "the configuration at index {} needs a disk that was lost long ago",
                   latest.index());
  quorum_at_risk_ = true;
}

}  // namespace quorate::simulation
