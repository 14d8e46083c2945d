#include "operator/plan/leftovers.h"

#include <algorithm>
#include <map>
#include <string>

#include "operator/plan/retirement.h"

namespace quorate::plan {
namespace {

// The claims that one cluster id still has, oldest first.
struct Remains {
  ClusterId id{};
  std::vector<std::string> pvcs;
};

// Oldest first.
std::vector<Remains> RemainsByCluster(const Observed& observed) {
  std::map<int, std::string> names;
  for (const auto& [name, pvc] : observed.pvcs) {
    if (pvc.terminating && !VolumeGoesWithPod(observed, name)) continue;
    names[MemberNumber(observed.cluster, name)] = name;
  }
  std::vector<Remains> clusters;
  for (const auto& [number, name] : names) {
    const ClusterId id = observed.pvcs.at(name).cluster_id;
    Remains* remains = FindBy(clusters, id, &Remains::id);
    if (remains == nullptr) remains = &clusters.emplace_back(Remains{.id = id});
    remains->pvcs.push_back(name);
  }
  return clusters;
}

bool HasHadClients(const Observed& observed, const Remains& cluster) {
  return std::ranges::any_of(cluster.pvcs, [&](const std::string& name) {
    const Pod* pod = Find(observed.pods, name);
    return pod != nullptr && pod->role == Role::kVoter;
  });
}

// A single claim may have been retired for another cause, so the founder must be past its copy too.
bool HasReplaced(const Observed& observed, const Remains& newer, const Remains& older) {
  if (HasHadClients(observed, newer)) return true;
  const Pod* seed_member = Find(observed.pods, newer.pvcs.front());
  if (seed_member == nullptr || seed_member->tentative) return false;
  return std::ranges::any_of(observed.aside.pvcs, [&](const auto& entry) {
    return entry.second.cluster_id == older.id && entry.second.kept.empty();
  });
}

void Retire(State& state, const Observed& observed, ClusterId id) {
  RememberFormerId(state, id);
  for (const ByName<Pvc>* pvcs : {&observed.pvcs, &observed.aside.pvcs}) {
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
  const std::vector<Remains> clusters = RemainsByCluster(observed);
  const Remains* live = nullptr;
  for (const Remains& cluster : clusters) {
    if (live == nullptr || HasReplaced(observed, cluster, *live)) live = &cluster;
  }
  return live != nullptr ? &observed.pvcs.at(live->pvcs.front()) : nullptr;
}

std::vector<ClusterId> RetireLeftovers(State& state, const Observed& observed) {
  const std::vector<Remains> clusters = RemainsByCluster(observed);
  const Remains* live = FindBy(clusters, state.cluster_id, &Remains::id);
  std::vector<ClusterId> retired;
  for (const Remains& other : clusters) {
    const bool replaced = &other < live && HasReplaced(observed, *live, other);
    const bool mere_seed_member = &other > live && other.pvcs.size() == 1;
    if (!replaced && !mere_seed_member) continue;
    Retire(state, observed, other.id);
    retired.push_back(other.id);
  }
  return retired;
}

}  // namespace quorate::plan
