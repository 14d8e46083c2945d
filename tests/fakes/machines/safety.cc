#include "tests/fakes/machines/safety.h"

#include <algorithm>

#include "member/common/base/hash.h"
#include "member/replica/replica.h"

namespace quorate::machines {

void Safety::Observe(const Machine& machine) {
  const replica::Replica* replica = machine.last_replica();
  if (replica == nullptr || Disowns(machine.id())) return;
  const raft::Core& core = replica->core();
  const raft::Log& log = core.log();
  Seen& seen = seen_[{machine.id(), machine.host().incarnation()}];
  seen.term = std::max(seen.term, core.term());
  if (log.durable() >= log.base().index) {
    seen.durable = std::max(seen.durable, {log.TermAt(log.durable()), log.durable()});
  }
  // A sole voter leads at once, but does nothing as the leader until its term is saved.
  if (core.leadership() != nullptr && core.term_saved()) {
    if (std::exchange(seen.led, core.term()) != core.term()) {
      CheckElection(machine);
    } else if (!committed_.empty() && log.committed() > committed_.rbegin()->first) {
      CheckNewCommit(machine);
    }
    CheckNewConfiguration(machine);
  }
  CheckCommitted(machine, seen);
  CheckApplied(machine, seen);
}

void Safety::Disown(MemberId seed) {
  disowned_.insert(seed);
  if (std::erase_if(seen_, [&](const auto& disk) { return disk.first.first == seed; }) == 0) return;
  Require(seen_.empty(), "the founder {:x} was given up, and is not alone", Raw(seed));
  leaders_.clear();
  committed_.clear();
  revisions_.clear();
  configurations_.clear();
}

// No two members commit different entries at one index.
void Safety::CheckCommitted(const Machine& machine, Seen& seen) {
  const raft::Core& core = machine.last_replica()->core();
  const raft::Log& log = core.log();
  const LogIndex checked = std::max(seen.committed, log.base().index);
  for (LogIndex index = checked + 1; index <= log.committed(); index = index + 1) {
    const api::Entry& entry = log.At(index);
    const Committed ours{Checksum(entry.SerializeAsString()), Term{entry.term()}, core.term()};
    Require(committed_.try_emplace(index, ours).first->second.checksum == ours.checksum,
            "{} committed another entry than its peers at index {}", machine.name(), Raw(index));
    if (entry.has_configuration()) configurations_.try_emplace(index, entry.configuration());
  }
  seen.committed = log.committed();
}

void Safety::CheckApplied(const Machine& machine, Seen& seen) {
  const store::Store& store = machine.last_replica()->store();
  const LogIndex applied{store.applied().index()};
  const int64_t revision = store.history().revision();
  if (std::exchange(seen.applied, applied) != applied) {
    seen.ever_applied = std::max(seen.ever_applied, applied);
    Require(revisions_.try_emplace(applied, revision).first->second == revision,
            "{} has another revision than its peers at index {}", machine.name(), Raw(applied));
  }
  if (!machine.serving()) return;
  Require(revision >= seen.served_revision, "{} went back from revision {} to {}", machine.name(),
          seen.served_revision, revision);
  seen.served_revision = revision;
}

// A term has at most one leader, and its log has all that earlier terms committed.
void Safety::CheckElection(const Machine& machine) {
  const raft::Core& core = machine.last_replica()->core();
  Require(leaders_.try_emplace(core.term(), machine.id()).first->second == machine.id(),
          "term {} has two leaders", Raw(core.term()));
  Require(MostDisks(core.log().configuration(),
                    [&](const Seen& disk) { return disk.term >= core.term(); }),
          "{} leads term {} without the votes of most of the recorded disks", machine.name(),
          Raw(core.term()));
  for (auto entry = committed_.rbegin(); entry != committed_.rend(); ++entry) {
    const auto& [index, committed] = *entry;
    if (committed.seen_in > core.term()) continue;
    Require(index < core.log().base().index || core.log().Contains({index, committed.term}),
            "{} leads term {} without the committed entry {}", machine.name(), Raw(core.term()),
            Raw(index));
    return;
  }
}

// What a leader is the first to commit is of its own term, and on a majority's disks.
void Safety::CheckNewCommit(const Machine& leader) {
  const raft::Core& core = leader.last_replica()->core();
  const LogIndex index = core.log().committed();
  Require(core.log().TermAt(index) == core.term(),
          "{} committed entry {} of an earlier term by counting its copies", leader.name(),
          Raw(index));
  const auto stores = [&](const Seen& disk) {
    return disk.durable >= std::pair(core.term(), index);
  };
  Require(MostDisks(core.log().configuration(), stores),
          "{} committed entry {} before most of the recorded disks had it", leader.name(),
          Raw(index));
}

void Safety::CheckNewConfiguration(const Machine& leader) {
  const raft::Core& core = leader.last_replica()->core();
  const raft::Log& log = core.log();
  const LogIndex index{log.configuration().index()};
  if (index <= log.committed() || log.TermAt(index) != core.term()) return;
  Require(log.TermAt(log.committed()) == core.term(),
          "{} changed the membership at index {} before its term's first commit", leader.name(),
          Raw(index));
}

bool Safety::AnyDisk(MemberId id, Incarnation incarnation,
                     absl::FunctionRef<bool(const Seen&)> holds) const {
  for (auto disk = seen_.lower_bound({id, {}}); disk != seen_.end() && disk->first.first == id;
       ++disk) {
    const bool meant = incarnation == Incarnation{} || disk->first.second == incarnation;
    if (meant && holds(disk->second)) return true;
  }
  return false;
}

bool Safety::MostDisks(const api::Configuration& configuration,
                       absl::FunctionRef<bool(const Seen&)> holds) const {
  int lead = 0;
  for (const api::Member& member : configuration.members()) {
    if (member.role() != api::Member::VOTER) continue;
    lead += AnyDisk(MemberId{member.id()}, Incarnation{member.incarnation()}, holds) ? 1 : -1;
  }
  return lead > 0;
}

bool Safety::HasApplied(MemberId id, LogIndex index) const {
  return AnyDisk(id, {}, [&](const Seen& disk) { return disk.ever_applied >= index; });
}

uint64_t Safety::Fingerprint() const {
  uint64_t sum = 0;
  for (const auto& [index, committed] : committed_) sum += committed.checksum;
  return sum;
}

}  // namespace quorate::machines
