#include "operator/plan/lifecycle/leftovers.h"

#include <algorithm>
#include <map>
#include <string>

#include "operator/plan/queries/cluster.h"
#include "operator/plan/recovery/retired_members.h"

namespace quorate::plan {
namespace {

// The PVCs that one cluster id still has, oldest first.
struct ClusterPvcs {
  ClusterId id{};
  std::vector<std::string> pvcs;
};

// Oldest first.
std::vector<ClusterPvcs> PvcsByCluster(const Observed& observed) {
  std::map<int, std::string> names;
  for (const auto& [name, pvc] : observed.pvcs) {
    if (pvc.terminating && !VolumeGoesWithPod(observed, name)) continue;
    names[MemberNumber(observed.cluster, name)] = name;
  }
  std::vector<ClusterPvcs> clusters;
  for (const auto& [number, name] : names) {
    const ClusterId id = observed.pvcs.at(name).cluster_id;
    ClusterPvcs* group = FindBy(clusters, id, &ClusterPvcs::id);
    if (group == nullptr) group = &clusters.emplace_back(ClusterPvcs{.id = id});
    group->pvcs.push_back(name);
  }
  return clusters;
}

bool HasHadClients(const Observed& observed, const ClusterPvcs& cluster) {
  return std::ranges::any_of(cluster.pvcs, [&](const std::string& name) {
    const Pod* pod = Find(observed.pods, name);
    return pod != nullptr && pod->role == Role::kVoter;
  });
}

// A single PVC may have been retired for another cause, so the seed member must also have finished
// its copy.
bool HasReplaced(const Observed& observed, const ClusterPvcs& newer, const ClusterPvcs& older) {
  if (HasHadClients(observed, newer)) return true;
  const Pod* seed_member = Find(observed.pods, newer.pvcs.front());
  if (seed_member == nullptr || seed_member->tentative) return false;
  return std::ranges::any_of(observed.inactive.pvcs, [&](const auto& entry) {
    return entry.second.cluster_id == older.id && entry.second.kept.empty();
  });
}

void Retire(State& state, const Observed& observed, ClusterId id) {
  RememberFormerId(state, id);
  for (const ByName<Pvc>* pvcs : {&observed.pvcs, &observed.inactive.pvcs}) {
    for (const auto& [name, pvc] : *pvcs) {
      if (pvc.cluster_id != id) continue;
      state.retired.push_back(
          {.member = {name, pvc.member_id, pvc.slot, MemberPhase::kDismissed, /*voted=*/true},
           .cluster_id = id});
    }
  }
}

}  // namespace

const Pvc* FirstPvcOfLiveCluster(const Observed& observed) {
  const std::vector<ClusterPvcs> clusters = PvcsByCluster(observed);
  const ClusterPvcs* live = nullptr;
  for (const ClusterPvcs& cluster : clusters) {
    if (live == nullptr || HasReplaced(observed, cluster, *live)) live = &cluster;
  }
  return live != nullptr ? &observed.pvcs.at(live->pvcs.front()) : nullptr;
}

std::vector<ClusterId> RetireLeftovers(State& state, const Observed& observed) {
  const std::vector<ClusterPvcs> clusters = PvcsByCluster(observed);
  const ClusterPvcs* live = FindBy(clusters, state.cluster_id, &ClusterPvcs::id);
  std::vector<ClusterId> retired;
  for (const ClusterPvcs& other : clusters) {
    const bool replaced = &other < live && HasReplaced(observed, *live, other);
    const bool mere_seed_member = &other > live && other.pvcs.size() == 1;
    if (!replaced && !mere_seed_member) continue;
    Retire(state, observed, other.id);
    retired.push_back(other.id);
  }
  return retired;
}

}  // namespace quorate::plan
