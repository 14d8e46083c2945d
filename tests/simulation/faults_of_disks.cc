// Disks that lose synced data or hang, and --force-new-cluster. A cluster must survive each of
// these.
#include <algorithm>

#include "member/raft/membership.h"
#include "member/replica/replica.h"
#include "tests/fakes/machines/log_damage.h"
#include "tests/simulation/faults.h"

namespace quorate::simulation {
namespace {

// Whether the other members hold every entry and vote of `member`, so that `member` may safely
// forget everything since the last configuration. Otherwise the history could fork, which is the
// subject of forks.cc.
bool OthersRememberFor(Context& context, const Machine& member) {
  const raft::Core& own = member.replica()->core();
  const api::Configuration& configuration = context.Configuration();
  if (own.log().last().term != own.term()) return false;
  int others = 0;
  for (const api::Member& peer : configuration.members()) {
    if (MemberId{peer.id()} == member.id()) continue;
    const Machine* machine = context.world.Find(MemberId{peer.id()});
    if (machine == nullptr || machine->replica() == nullptr) return false;
    const raft::Core& core = machine->replica()->core();
    const raft::Log& log = core.log();
    if (core.term() != own.term() || log.last() != own.log().last() ||
        log.durable() != log.last().index || log.configuration().index() != configuration.index()) {
      return false;
    }
    others += peer.role() == api::Member::VOTER ? 1 : 0;
  }
  return others >= 2;
}

}  // namespace

bool Faults::LoseLogTail(bool zeroed) {
  Machine* victim = dice_.Chance(0.4) ? context_.AnyLeader() : context_.AnyRunning();
  if (!platform_.bootstrapped() || victim == nullptr || victim->replica() == nullptr) return false;
  if (!losses_.TryToLoseTail(*victim)) return false;
  context_.Trace("victim:", victim->name());
  victim->Crash();
  machines::LoseLogTail(*victim, dice_.Below(machines::LogTailBytes(*victim) + 1), zeroed);
  // The worst moment: the leader, which also has the entries, crashes too.
  if (Machine* leader = context_.AnyLeader(); leader != nullptr && dice_.Chance(0.5))
    leader->Crash();
  return true;
}

bool Faults::RestoreOldCopy() {
  Machine* victim = context_.AnyServing();
  if (victim == nullptr || losses_.Includes(*victim)) return false;
  const uint64_t configuration = victim->replica()->store().configuration().index();
  const Incarnation incarnation = victim->host().incarnation();
  victim->FlushEngine();
  world_.After(dice_.Between({}, seconds(3)), [=, this, copy = victim->CopyDisk()] {
    if (ended_ || victim->replica() == nullptr || losses_.Includes(*victim)) return;
    if (victim->host().incarnation() != incarnation) return;
    if (context_.GenerationOf(victim->id()) != context_.generation()) return;
    if (context_.Configuration().index() != configuration ||
        !OthersRememberFor(context_, *victim)) {
      return;
    }
    context_.Trace("back to an old copy:", victim->name());
    context_.Count("harm: disks put back from an old copy");
    victim->Crash();
    victim->RestoreDisk(copy);
  });
  return true;
}

// Only an external member, because the operator never uses --force-new-cluster.
bool Faults::ForceStaleMember() {
  Machine* victim = context_.AnyServing();
  if (victim == nullptr || platform_.MachineOf(victim->name()) != nullptr) return false;
  if (victim->disk().has_failed() || !losses_.TryToLose(*victim)) return false;
  context_.Trace("victim:", victim->name());
  victim->Crash();
  victim->options().force_new_cluster = true;
  // The member refuses if its log holds its own removal, and then stays what it was.
  const absl::Status forced = victim->TryToStart();
  victim->options().force_new_cluster = forced.ok();
  forced.ok() ? context_.safety().Abandon(victim->id())
              : context_.Trace("not forced:", std::string(Message(forced)));
  return true;
}

bool Faults::HangWorkerQueue() {
  return OnVictim([this](Machine& victim) {
    victim.Stall(static_cast<WorkerQueue>(dice_.Below(kWorkerQueueCount)),
                 dice_.Between({}, seconds(10)));
  });
}

bool Faults::HangDisk() {
  return OnVictim([this](Machine& victim) {
    victim.HangDisk(dice_.Between({}, dice_.Chance(0.8) ? seconds(3) : seconds(12)));
  });
}

}  // namespace quorate::simulation
