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
  std::vector<std::string> claims;
};

// Oldest first.
std::vector<Remains> RemainsByCluster(const Observed& observed) {
  std::map<int, std::string> names;
  for (const auto& [name, claim] : observed.claims) {
    if (claim.terminating && !VolumeGoesWithPod(observed, name)) continue;
    names[MemberNumber(observed.cluster, name)] = name;
  }
  std::vector<Remains> clusters;
  for (const auto& [number, name] : names) {
    const ClusterId id = observed.claims.at(name).cluster_id;
    Remains* remains = FindBy(clusters, id, &Remains::id);
    if (remains == nullptr) remains = &clusters.emplace_back(Remains{.id = id});
    remains->claims.push_back(name);
  }
  return clusters;
}

bool HasHadClients(const Observed& observed, const Remains& cluster) {
  return std::ranges::any_of(cluster.claims, [&](const std::string& name) {
    const Pod* pod = Find(observed.pods, name);
    return pod != nullptr && pod->role == Role::kVoter;
  });
}

// A single claim may have been retired for another cause, so the founder must be past its copy too.
bool HasReplaced(const Observed& observed, const Remains& newer, const Remains& older) {
  if (HasHadClients(observed, newer)) return true;
  const Pod* founder = Find(observed.pods, newer.claims.front());
  if (founder == nullptr || founder->tentative) return false;
  return std::ranges::any_of(observed.aside.claims, [&](const auto& entry) {
    return entry.second.cluster_id == older.id && entry.second.kept.empty();
  });
}

void Retire(State& state, const Observed& observed, ClusterId id) {
  RememberFormerId(state, id);
  for (const ByName<Claim>* claims : {&observed.claims, &observed.aside.claims}) {
    for (const auto& [name, claim] : *claims) {
      if (claim.cluster_id != id) continue;
      state.retired.push_back(
          {.member = {name, claim.member_id, claim.slot, Standing::kDismissed, /*voted=*/true},
           .cluster_id = id});
    }
  }
}

}  // namespace

const Claim* FirstClaimOfLiveCluster(const Observed& observed) {
  const std::vector<Remains> clusters = RemainsByCluster(observed);
  const Remains* live = nullptr;
  for (const Remains& cluster : clusters) {
    if (live == nullptr || HasReplaced(observed, cluster, *live)) live = &cluster;
  }
  return live != nullptr ? &observed.claims.at(live->claims.front()) : nullptr;
}

std::vector<ClusterId> RetireLeftovers(State& state, const Observed& observed) {
  const std::vector<Remains> clusters = RemainsByCluster(observed);
  const Remains* live = FindBy(clusters, state.cluster_id, &Remains::id);
  std::vector<ClusterId> retired;
  for (const Remains& other : clusters) {
    const bool replaced = &other < live && HasReplaced(observed, *live, other);
    const bool mere_founder = &other > live && other.claims.size() == 1;
    if (!replaced && !mere_founder) continue;
    Retire(state, observed, other.id);
    retired.push_back(other.id);
  }
  return retired;
}

}  // namespace quorate::plan
