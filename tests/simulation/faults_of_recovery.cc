// Faults of the bucket, and the disasters and requests that replace a cluster with a new one.
#include <algorithm>

#include "member/raft/membership.h"
#include "member/replica/replica.h"
#include "tests/simulation/faults.h"

namespace quorate::simulation {

bool Faults::CutOffBucket() {
  platform_.bucket()->FailAll(absl::UnavailableError("the bucket is unreachable"));
  UndoWithin(seconds(5), [this] { platform_.bucket()->SetFault(nullptr); });
  return true;
}

// Downloads run on other threads, so only an upload may be counted.
bool Faults::LoseBucketResponses() {
  platform_.bucket()->SetFault([this](MemoryBucket::Call call, const std::string&) {
    if (call != MemoryBucket::Call::kPutAnswer) return absl::OkStatus();
    context_.Count("recovery: uploads whose response was lost");
    return absl::DeadlineExceededError("the bucket did not respond");
  });
  UndoWithin(seconds(4), [this] { platform_.bucket()->SetFault(nullptr); });
  return true;
}

bool Faults::AskForRestore() { return owner_.AskForRestore(); }

// Names enough voters to break the quorum, and sometimes more.
std::set<std::string> Faults::ChooseMajority() {
  std::vector<std::string> voters;
  for (const api::Member& member : context_.Configuration().members()) {
    if (member.role() == api::Member::VOTER) voters.push_back(member.name());
  }
  const size_t count = dice_.Chance(0.25) ? voters.size() : (voters.size() + 1) / 2;
  std::set<std::string> victims;
  while (victims.size() < count) victims.insert(dice_.Pick(voters));
  return victims;
}

// Refuses if neither an archive nor a voter would be left to recover from.
bool Faults::Destroy(const std::set<std::string>& victims) {
  Generation& generation = generations_.current();
  const std::optional<model::State>& state = platform_.kubernetes().kube.state;
  if (!state || !state->bootstrapped || generation.quorum_destroyed) return false;
  const model::NewCluster* successor = NewClusterOf(*state);
  const auto can_be_lost = [&](const std::string& name) {
    return platform_.MachineOf(name) != nullptr &&
           (successor == nullptr || successor->seed_member.name != name);
  };
  const auto survives = [&](const api::Member& member) {
    const Machine* machine = platform_.MachineOf(member.name());
    return member.role() == api::Member::VOTER && !victims.contains(member.name()) &&
           machine != nullptr && !losses_.Includes(*machine);
  };
  if (!std::ranges::all_of(victims, can_be_lost)) return false;
  if (generation.shipped == 0 && std::ranges::none_of(context_.Configuration().members(), survives))
    return false;

  generation.quorum_destroyed = true;
  for (const std::string& name : victims) {
    context_.Trace("victim:", name);
    Machine& victim = *platform_.MachineOf(name);
    losses_.LoseWithQuorum(victim);
    victim.LosePower();
    victim.Wipe();
  }
  return true;
}

// Each member comes back with a blank disk, or loses its PVC too.
bool Faults::DestroyMajorityOfDisks() {
  const std::set<std::string> victims = ChooseMajority();
  if (!Destroy(victims)) return false;
  model::Observed& kube = platform_.kubernetes().kube;
  for (const std::string& name : victims) {
    if (dice_.Chance(0.6)) continue;
    kube.pvcs.at(name).terminating = true;
    if (kube.pods.contains(name)) kube.pods.at(name).terminating = true;
  }
  return true;
}

bool Faults::DestroyAllButALaggard() {
  const Machine* laggard = context_.AnyServing();
  if (laggard == nullptr || !platform_.spec().backup || context_.Configuration().members_size() < 3)
    return false;
  DestroyOnceArchiveIsAhead(*laggard, world_.now() + seconds(4));
  return true;
}

// Until then it keeps `laggard` isolated, although other faults heal the network.
void Faults::DestroyOnceArchiveIsAhead(const Machine& laggard, Instant deadline) {
  const api::Configuration& configuration = context_.Configuration();
  if (ended_ || world_.now() > deadline || !raft::IsVoter(configuration, laggard.id()))
    return world_.Heal();
  const replica::Replica* replica = laggard.replica();
  if (replica == nullptr ||
      generations_.current().shipped <= replica->store().history().revision()) {
    world_.Isolate(laggard.id());
    return world_.After(milliseconds(50),
                        [=, this, &laggard] { DestroyOnceArchiveIsAhead(laggard, deadline); });
  }
  std::set<std::string> victims;
  for (const api::Member& member : configuration.members()) {
    if (member.role() == api::Member::VOTER) victims.insert(member.name());
  }
  victims.erase(laggard.name());
  if (!victims.empty()) Destroy(victims);
  world_.Heal();
}

bool Faults::DestroyMajorityOfNodes() {
  const model::ByName<model::Pvc>& pvcs = platform_.kubernetes().kube.pvcs;
  if (!platform_.kubernetes().local_volumes) return false;
  std::set<std::string> nodes;
  for (const std::string& name : ChooseMajority()) {
    if (!pvcs.contains(name)) return false;
    nodes.insert(pvcs.at(name).local_node);
  }
  std::set<std::string> victims;
  for (const auto& [name, pvc] : pvcs) {
    if (nodes.contains(pvc.local_node)) victims.insert(name);
  }
  if (!Destroy(victims)) return false;
  for (const std::string& node : nodes) platform_.DestroyNode(node);
  return true;
}

}  // namespace quorate::simulation
