// Faults of Kubernetes and of the operator, and changes of the spec.
#include <algorithm>
#include <array>

#include "tests/simulation/faults.h"

namespace quorate::simulation {
namespace {

// Whether the PVCs alone show which cluster is the live one. They do not while a recovery has
// retired every member, if no PVC is left, or just after a new cluster has taken over.
bool CanRebuildState(const model::Observed& kube) {
  if (!kube.state) return true;
  const auto is_live = [&](const auto& entry) {
    return entry.second.cluster_id == kube.state->cluster_id && !entry.second.terminating;
  };
  const auto is_labelled = [&](const model::RetiredMember& retired) {
    const model::Pvc* pvc = model::Find(kube.pvcs, retired.member.name);
    return pvc == nullptr || pvc->retired || retired.discarded;
  };
  return !IsFencedOff(*kube.state) && std::ranges::any_of(kube.pvcs, is_live) &&
         std::ranges::all_of(kube.state->retired, is_labelled);
}

}  // namespace

bool Faults::PowerOffNode() {
  return OnPod([this](const std::string&, const model::Pod& pod) {
    platform_.CutPower(pod.node);
    if (dice_.Chance(0.3)) platform_.WriteOff(pod.node);
    UndoWithin(seconds(12), [this, node = pod.node] { platform_.RestorePower(node); });
  });
}

// The node is NotReady, and its members run on.
bool Faults::SilenceKubelet() {
  return OnPod([this](const std::string&, const model::Pod& pod) {
    platform_.kubernetes().SetPower(pod.node, false);
    UndoWithin(seconds(5), [this, node = pod.node] { platform_.RestorePower(node); });
  });
}

bool Faults::DeletePod() {
  return OnPod([](const std::string&, model::Pod& pod) { pod.terminating = true; });
}

bool Faults::DrainNode() {
  return OnPod([this](const std::string& member, const model::Pod& pod) {
    model::Node& node = platform_.kubernetes().kube.nodes.at(pod.node);
    node.drain = "is cordoned";
    platform_.kubernetes().Evict(member);
    UndoWithin(seconds(5), [&node] { node.drain.clear(); });
  });
}

bool Faults::FillNodes() {
  platform_.kubernetes().FillAllNodes();
  UndoWithin(seconds(4), [this] { platform_.kubernetes().full_nodes.clear(); });
  return true;
}

bool Faults::DeleteState() {
  if (!platform_.bootstrapped() || !CanRebuildState(platform_.kubernetes().kube)) return false;
  platform_.kubernetes().ReplaceState(std::nullopt);
  return true;
}

bool Faults::StallCaches() {
  Operator& victim = standby_.running() && dice_.Chance(0.5) ? standby_ : leading_;
  do {
    victim.stale_caches.insert(Operator::Cache{dice_.Below(Operator::kCaches)});
  } while (dice_.Chance(0.5));
  UndoWithin(seconds(2), [&victim] { victim.stale_caches.clear(); });
  return true;
}

bool Faults::DisruptCalls() {
  leading_.call_faults = standby_.call_faults = {.lost_request = dice_.Below(2) * 0.08,
                                                 .lost_reply = dice_.Below(2) * 0.1,
                                                 .late_request = dice_.Below(2) * 0.15,
                                                 .death = dice_.Below(3) * 0.15};
  UndoWithin(seconds(8), [this] { leading_.call_faults = standby_.call_faults = {}; });
  return true;
}

bool Faults::RunTwoOperators() {
  if (standby_.running()) return false;
  standby_.Start();
  UndoWithin(seconds(6), [this] { standby_.Stop(); });
  return true;
}

bool Faults::HideMember() {
  return OnPod([this](const std::string& member, const model::Pod&) {
    leading_.unreachable.insert(member);
    UndoWithin(seconds(5), [this, member] { leading_.unreachable.erase(member); });
  });
}

bool Faults::JumpOperatorsClock() {
  leading_.clock_error = dice_.Between(-std::chrono::minutes(50), std::chrono::minutes(50));
  UndoWithin(seconds(3), [this] { leading_.clock_error = {}; });
  return true;
}

bool Faults::Scale() {
  constexpr std::array kSizes = {1, 1, 3, 3, 3, 3, 3, 5, 5, 5, 7};
  const int size = dice_.Pick(kSizes);
  return std::exchange(platform_.spec().replicas, size) != size;
}

bool Faults::ChangeImage() {
  std::string& image = platform_.spec().image;
  if (image == "broken") return false;
  if (dice_.Chance(0.3)) {
    UndoWithin(seconds(5), [&image, good = std::exchange(image, "broken")] { image = good; });
  } else {
    image = "quorate:" + platform_.kubernetes().NewUid();
  }
  return true;
}

bool Faults::ChangeStorageClass() {
  platform_.spec().storage_class = "class-" + platform_.kubernetes().NewUid();
  return true;
}

bool Faults::Hibernate() {
  platform_.spec().hibernated = true;
  UndoWithin(seconds(2), [this] { platform_.spec().hibernated = false; });
  return true;
}

bool Faults::AskForOperation() {
  using enum model::RequestType;
  constexpr std::array kTypes = {kReplaceMember, kReplaceMember, kMoveLeader, kMoveLeader,
                                 kRestart};
  return OnPod([&](const std::string& member, const model::Pod&) {
    const std::string name = "op-" + platform_.kubernetes().NewUid();
    platform_.kubernetes().kube.requests.push_back(
        {.name = name, .uid = name, .type = dice_.Pick(kTypes), .member = member});
  });
}

}  // namespace quorate::simulation
