// Faults of processes, disks, clocks and the network.
#include "member/raft/membership.h"
#include "member/replica/replica.h"
#include "tests/simulation/faults.h"

namespace quorate::simulation {

bool Faults::KillProcess() {
  return OnVictim([](Machine& victim) { victim.Kill(); });
}

bool Faults::CutPowerOfOne() {
  return OnVictim([](Machine& victim) { victim.LosePower(); });
}

bool Faults::CutPowerOfAll() {
  for (const auto& machine : world_.machines()) machine->LosePower();
  return true;
}

bool Faults::CutPowerDuringWrite() {
  return OnVictim([this](Machine& victim) {
    victim.disk().StopAfter(dice_.Below(8));
    UndoWithin(seconds(3), [&victim] { victim.disk().Revive(); });
  });
}

bool Faults::FailSyncs() {
  return OnVictim([this](Machine& victim) {
    victim.disk().FailSyncs(1 + dice_.Below(2));
    UndoWithin(seconds(3), [&victim] { victim.disk().FailSyncs(0); });
  });
}

bool Faults::FillDisk() {
  return OnVictim([this](Machine& victim) {
    context_.filled_disks.insert(victim.id());
    // Sometimes the other writer on the volume also takes the space that the reserve frees. Only
    // then may the member stop.
    if (dice_.Chance(0.25)) {
      victim.disk().SetFull(true);
      return UndoWithin(seconds(3), [&victim] { victim.disk().SetFull(false); });
    }
    victim.disk().Fill(/*leaving=*/dice_.Below(2000));
    UndoWithin(seconds(3), [&victim] { victim.disk().EndFill(); });
  });
}

bool Faults::PauseProcess() {
  return OnVictim([this](Machine& victim) { victim.Pause(dice_.Between({}, milliseconds(1500))); });
}

bool Faults::StallDisk() {
  return OnVictim([this](Machine& victim) {
    victim.Stall(dice_.Chance(0.7) ? WorkerQueue::kLog : WorkerQueue::kSnapshots,
                 dice_.Between({}, seconds(1)));
  });
}

bool Faults::FlushEngine() {
  return OnVictim([](Machine& victim) { victim.FlushEngine(); });
}

bool Faults::JumpClock() {
  return OnVictim([this](Machine& victim) {
    const Duration most = dice_.Chance(0.5) ? seconds(5) : std::chrono::minutes(50);
    victim.SetClockError(dice_.Between(-most, most));
    context_.clocks_jumped = true;
    UndoWithin(seconds(5), [&victim] { victim.SetClockError({}); });
  });
}

bool Faults::MoveLeader() {
  Machine* leader = context_.AnyLeader();
  if (leader == nullptr || leader->paused()) return false;
  leader->replica()->MoveLeader(context_.AnyRunning()->id(), [](const auto&) {});
  return true;
}

bool Faults::Isolate() {
  return OnVictim([this](Machine& victim) {
    world_.Isolate(victim.id());
    UndoWithin(seconds(3), [this] { world_.Heal(); });
  });
}

bool Faults::Partition(bool one_way) {
  world_.Heal();
  std::vector<MemberId> sides[2];
  for (const auto& machine : world_.machines()) dice_.Pick(sides).push_back(machine->id());
  for (const MemberId left : sides[0]) {
    for (const MemberId right : sides[1]) {
      world_.Cut(left, right);
      if (!one_way) world_.Cut(right, left);
    }
  }
  UndoWithin(seconds(3), [this] { world_.Heal(); });
  return !sides[0].empty() && !sides[1].empty();
}

bool Faults::DegradeNetwork() {
  world_.conditions = {.loss = dice_.Below(4) * 0.04,
                       .slow_network = dice_.Below(4) * 0.03,
                       .slow_disk = dice_.Below(3) * 0.04,
                       .worst_delay = milliseconds(20 + dice_.Below(1200)),
                       .jitter = milliseconds(dice_.Below(30))};
  UndoWithin(seconds(8), [this] { world_.conditions = {}; });
  return true;
}

bool Faults::WipeDisk() {
  return OnSpareDisk([this](Machine& victim) {
    if (dice_.Chance(0.7)) victim.Crash();
    victim.Wipe();
  });
}

// etcd's flags lead to this, and so may a person who tries to help.
bool Faults::WipeDiskAndRejoin() {
  return OnSpareDisk([this](Machine& victim) {
    const ClusterId cluster = victim.host().cluster_id();
    victim.Crash();
    victim.Wipe();
    if (raft::FindMember(context_.Configuration(), victim.id()) == nullptr ||
        cluster == ClusterId{})
      return;
    victim.Start();
    if (victim.on() && !victim.options().retired) victim.Join(cluster);
  });
}

bool Faults::DamageDisk() {
  return OnSpareDisk([this](Machine& victim) {
    victim.disk().Overwrite("/data/identity", "decayed");
    losses_.OnIdentityDamaged(victim);
  });
}

bool Faults::DeletePvc() {
  return OnSpareDisk([this](Machine& victim) {
    model::Observed& kube = platform_.kubernetes().kube;
    kube.pvcs.at(victim.name()).terminating = true;
    kube.pods.at(victim.name()).terminating = true;
  });
}

}  // namespace quorate::simulation
