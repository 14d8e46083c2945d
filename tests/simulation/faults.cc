// Which faults there are, and when they come.
#include "tests/simulation/faults.h"

#include <algorithm>

namespace quorate::simulation {

Faults::Faults(const Parts& parts)
    : context_(parts.context),
      world_(context_.world),
      dice_(context_.dice),
      platform_(parts.platform),
      losses_(parts.losses),
      generations_(parts.generations),
      owner_(parts.owner),
      leading_(parts.leading),
      standby_(parts.standby) {}

std::span<const Faults::Kind> Faults::Kinds() {
  using enum Target;
  static constexpr Kind kKinds[] = {
      {kMembers, "fault: process killed", &Faults::KillProcess, 2},
      {kMembers, "fault: power cut", &Faults::CutPowerOfOne, 2},
      {kMembers, "fault: power cut of all members", &Faults::CutPowerOfAll},
      {kMembers, "fault: power cut during a write", &Faults::CutPowerDuringWrite, 3},
      {kMembers, "fault: failing fsync", &Faults::FailSyncs, 2},
      {kMembers, "fault: full disk", &Faults::FillDisk},
      {kMembers, "fault: process paused", &Faults::PauseProcess, 2},
      {kMembers, "fault: disk stalled", &Faults::StallDisk, 2},
      {kMembers, "fault: disk hung", &Faults::HangDisk},
      {kMembers, "fault: worker queue hung", &Faults::HangWorkerQueue},
      {kMembers, "fault: log's tail cut off", &Faults::CutLogTail, 2},
      {kMembers, "fault: log's tail zeroed", &Faults::ZeroLogTail},
      {kMembers, "fault: old copy of a disk taken", &Faults::RestoreOldCopy, 2},
      {kMembers, "fault: member forced to go on alone", &Faults::ForceStaleMember, 2},
      {kMembers, "fault: state flushed ahead of the log", &Faults::FlushEngine, 2},
      {kMembers, "fault: clock jump", &Faults::JumpClock},
      {kMembers, "fault: leader moved", &Faults::MoveLeader, 2},
      {kMembers, "fault: member isolated", &Faults::Isolate, 2},
      {kMembers, "fault: partition", &Faults::PartitionBothWays, 2},
      {kMembers, "fault: partition, one way", &Faults::PartitionOneWay, 2},
      {kMembers, "fault: loss and delay", &Faults::DegradeNetwork, 2},

      {kDisks, "fault: disk wiped", &Faults::WipeDisk},
      {kDisks, "fault: disk wiped, and joined under its old id", &Faults::WipeDiskAndRejoin, 2},
      {kDisks, "fault: disk damaged", &Faults::DamageDisk},
      {kDisks, "fault: PVC deleted", &Faults::DeletePvc},

      {kKubernetes, "fault: node without power", &Faults::PowerOffNode, 3},
      {kKubernetes, "fault: kubelet silent", &Faults::SilenceKubelet},
      {kKubernetes, "fault: pod deleted", &Faults::DeletePod, 2},
      {kKubernetes, "fault: node drained", &Faults::DrainNode},
      {kKubernetes, "fault: nodes full", &Faults::FillNodes},
      {kKubernetes, "fault: state deleted", &Faults::DeleteState},

      {kOperator, "fault: stale caches", &Faults::StallCaches, 2},
      {kOperator, "fault: operator's calls disrupted", &Faults::DisruptCalls, 3},
      {kOperator, "fault: two operators", &Faults::RunTwoOperators, 2},
      {kOperator, "fault: member hidden from the operator", &Faults::HideMember},
      {kOperator, "fault: operator's clock jump", &Faults::JumpOperatorsClock},

      {kSpec, "fault: spec scaled", &Faults::Scale, 6},
      {kSpec, "fault: spec with a new image", &Faults::ChangeImage},
      {kSpec, "fault: spec with a new storage class", &Faults::ChangeStorageClass},
      {kSpec, "fault: spec hibernated", &Faults::Hibernate},
      {kSpec, "fault: QuorateOperation", &Faults::AskForOperation, 2},

      {kBucket, "fault: bucket unreachable", &Faults::CutOffBucket},
      {kBucket, "fault: bucket's responses lost", &Faults::LoseBucketResponses},

      {kData, "fault: restore in place", &Faults::AskForRestore, 4},
      {kData, "fault: majority of disks destroyed", &Faults::DestroyMajorityOfDisks},
      {kData, "fault: majority of nodes destroyed", &Faults::DestroyMajorityOfNodes},
      {kData, "fault: all disks destroyed but one that lags", &Faults::DestroyAllButALaggard},
  };
  return kKinds;
}

std::vector<std::string> Faults::Names(std::initializer_list<Target> targets) {
  std::vector<std::string> names;
  for (const Kind& kind : Kinds()) {
    if (std::ranges::count(targets, kind.target) > 0) names.emplace_back(kind.name);
  }
  return names;
}

void Faults::Begin(Target target, Duration mean) {
  std::vector<const Kind*> weighted;
  for (const Kind& kind : Kinds()) {
    if (kind.target == target && dice_.Chance(0.6))
      weighted.insert(weighted.end(), kind.weight, &kind);
  }
  if (weighted.empty()) return;
  context_.Repeat(mean, [this, weighted] {
    const Kind& kind = *dice_.Pick(weighted);
    if (ended_ || !(this->*kind.inject)()) return;
    context_.Trace(kind.name);
    context_.Count(kind.name);
  });
}

void Faults::End() {
  ended_ = true;
  context_.Trace("the faults end");
  for (Task& undo : undo_tasks_) {
    if (undo) std::exchange(undo, nullptr)();
  }
}

void Faults::UndoWithin(Duration longest, Task undo) {
  world_.After(dice_.Between({}, longest), [this, number = undo_tasks_.size()] {
    if (undo_tasks_[number]) std::exchange(undo_tasks_[number], nullptr)();
  });
  undo_tasks_.push_back(std::move(undo));
}

bool Faults::OnVictim(absl::FunctionRef<void(Machine&)> harm) {
  Machine* victim = dice_.Chance(0.4) ? context_.AnyLeader() : context_.AnyRunning();
  if (victim == nullptr) return false;
  context_.Trace("victim:", victim->name());
  harm(*victim);
  return true;
}

bool Faults::OnPod(absl::FunctionRef<void(const std::string&, model::Pod&)> harm) {
  model::ByName<model::Pod>& pods = platform_.kubernetes().kube.pods;
  if (pods.empty()) return false;
  auto& [member, pod] = dice_.Pick(pods);
  if (pod.node.empty() || platform_.MachineOf(member) == nullptr) return false;
  context_.Trace("victim:", member);
  harm(member, pod);
  return true;
}

bool Faults::OnSpareDisk(absl::FunctionRef<void(Machine&)> destroy) {
  Machine* victim = context_.AnyRunning();
  if (!platform_.bootstrapped() || victim == nullptr || !losses_.TryToLose(*victim)) return false;
  context_.Trace("victim:", victim->name());
  destroy(*victim);
  return true;
}

}  // namespace quorate::simulation
