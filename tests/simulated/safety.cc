#include "tests/simulated/safety.h"

#include "member/base/hash.h"
#include "member/replica/replica.h"

namespace quorate::simulated {

void Safety::Observe(const Machine& machine) {
  const replica::Replica* replica = machine.replica();
  if (replica == nullptr) return;
  Seen& seen = seen_[machine.id()];
  if (seen.incarnation != machine.host().incarnation()) seen = {machine.host().incarnation()};
  CheckCommitted(machine, seen);
  if (replica->core().leadership() != nullptr) CheckLeader(machine);

  const LogIndex applied{replica->store().applied().index()};
  const int64_t revision = replica->store().history().revision();
  Require(revisions_.try_emplace(applied, revision).first->second == revision,
          "m{} has another revision than its peers at index {}", Raw(machine.id()), Raw(applied));
  if (!machine.serving()) return;
  Require(revision >= seen.served_revision, "m{} went back from revision {} to {}",
          Raw(machine.id()), seen.served_revision, revision);
  seen.served_revision = revision;
}

// No two members commit different entries at one index.
void Safety::CheckCommitted(const Machine& machine, Seen& seen) {
  const raft::Core& core = machine.replica()->core();
  const raft::Log& log = core.log();
  const LogIndex checked = std::max(seen.committed, log.base().index);
  for (LogIndex index = checked + 1; index <= log.committed(); index = index + 1) {
    const api::Entry& entry = log.At(index);
    const Committed ours{Checksum(entry.SerializeAsString()), Term{entry.term()}, core.term()};
    Require(committed_.try_emplace(index, ours).first->second.checksum == ours.checksum,
            "m{} committed another entry than its peers at index {}", Raw(machine.id()),
            Raw(index));
    if (entry.has_configuration()) configurations_[index] = entry.configuration();
  }
  seen.committed = log.committed();
}

// A term has at most one leader, and its log has all that earlier terms committed.
void Safety::CheckLeader(const Machine& machine) {
  const raft::Core& core = machine.replica()->core();
  Require(leaders_.try_emplace(core.term(), machine.id()).first->second == machine.id(),
          "term {} has two leaders", Raw(core.term()));
  for (auto entry = committed_.rbegin(); entry != committed_.rend(); ++entry) {
    const auto& [index, committed] = *entry;
    if (committed.seen_in > core.term()) continue;
    Require(index < core.log().base().index || core.log().Contains({index, committed.term}),
            "m{} leads term {} without the committed entry {}", Raw(machine.id()), Raw(core.term()),
            Raw(index));
    return;
  }
}

}  // namespace quorate::simulated
