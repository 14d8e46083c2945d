#include "operator/plan/lifecycle/state.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "operator/plan/busy_state.h"
#include "operator/plan/lifecycle/leftovers.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

Step NewState(const WithoutState& cluster) {
  BusyState state = BusyState::Create(cluster, ClusterId{FreshId(cluster, 0)});
  state.resource_uid = cluster.resource().uid;
  return SaveState{state, Event{"Create", "creating cluster " + Hex(Raw(state.cluster_id))}};
}

// The PVCs name the last image that all voters ran, unless they are older than that annotation. In
// that case the oldest ready pod is used: it is the least likely to be trying a new image.
std::optional<std::string> LastImage(const Observed& observed, ClusterId id) {
  for (const auto& [name, pvc] : observed.pvcs) {
    if (pvc.cluster_id == id && !pvc.terminating && !pvc.image.empty()) return pvc.image;
  }
  const auto rank = [](const auto& pod) {
    return std::tuple(pod.second.image.empty(), !pod.second.ready, pod.second.created_at);
  };
  const auto best = std::ranges::min_element(observed.pods, {}, rank);
  if (best == observed.pods.end() || best->second.image.empty()) return std::nullopt;
  return best->second.image;
}

// A PVC that the state does not know is never simply deleted: its member is started, and the
// cluster's configuration then says what it is.
State WithUnknownPvcs(const WithState& cluster) {
  State state = cluster.state();
  const auto number = [&](const Member& member) {
    return MemberNumber(cluster.resource(), member.name);
  };
  for (const auto& [name, pvc] : cluster.pvcs()) {
    if (IsStray(cluster, pvc) || HasMember(state, name)) continue;
    const Member found{name, pvc.member_id, pvc.slot, MemberPhase::kDismissed, /*voted=*/true};
    // Adding a member would undo the fencing, and the survivors' pods would be stopped.
    if (IsFencedOff(state)) {
      state.retired.push_back({.member = found, .cluster_id = state.cluster_id});
      continue;
    }
    Member& member = state.members.emplace_back(found);
    // The PVC may have been kept for redundancy, so it stays until the voters are fully spread.
    const int replicas = cluster.spec().replicas;
    member.tolerance = {replicas / 2, cluster.observed().zones >= replicas ? replicas / 2 : 0};
    if (number(member) < cluster.state().next_number) continue;
    // The state is older than the data, as after a restore from a backup.
    member.phase = MemberPhase::kVoter;
    state.next_number = std::max(state.next_number, number(member) + 1);
    state.bootstrapped = true;
  }
  if (state != cluster.state()) std::ranges::sort(state.members, {}, number);
  return state;
}

// It is unknown whether these PVCs were ever part of a cluster, so the state assumes that they
// were.
Step RebuiltState(const WithoutState& cluster, const Pvc& oldest) {
  State state = BareState(cluster, oldest.cluster_id);
  state.bootstrapped = true;
  state.bootstrap_source = oldest.bootstrap_source;
  state.inherits_accounts = true;
  std::string message = fmt::format("ConfigMap {} was missing; rebuilt it from the PVCs",
                                    StateName(cluster.resource()));
  if (const std::optional<std::string> image = LastImage(cluster, oldest.cluster_id)) {
    state.image = *image;
  } else {
    message += fmt::format(". They name no image, so an empty spec.image means {}", state.image);
  }
  for (const ClusterId id : RetireLeftovers(state, cluster)) {
    message += fmt::format(". The PVCs of cluster {} are left over from a restore, and are retired",
                           Hex(Raw(id)));
  }
  // Without its members, the state would look like a lost quorum.
  const Hypothetical rebuilt(cluster, state);
  return AfterLiveRead(
      {WithUnknownPvcs(rebuilt), Event{"StateRebuilt", message, /*warning=*/true}});
}

}  // namespace

// A resource that was restored from a backup is a sign of an earlier cluster, whose PVCs may be
// restored next.
std::optional<Step> AwaitRestoredData(const Observed& observed) {
  const bool bare = observed.state_uid.empty() && observed.pvcs.empty();
  const bool names_archive = BootstrapsFromOwnArchive(observed.cluster.spec);
  if (!observed.cluster.restored || !bare || names_archive) return std::nullopt;
  return Wait{"AwaitingRestore",
              fmt::format("the resource was restored without its PVCs and ConfigMap {}; restore "
                          "them too, or remove its label {} to start empty",
                          StateName(observed.cluster), kRestoreLabel)};
}

std::optional<Step> StopOnUnreadableState(const Observed& observed) {
  if (observed.state_error.empty()) return std::nullopt;
  return Wait{"StateUnreadable", fmt::format("ConfigMap {} cannot be used: {}",
                                             StateName(observed.cluster), observed.state_error)};
}

// A new cluster is created only if there is no sign of an earlier one.
Step CreateState(const WithoutState& cluster) {
  if (cluster.pvcs().empty() && cluster.pods().empty()) return NewState(cluster);
  if (const Pvc* pvc = FirstPvcOfLiveCluster(cluster)) return RebuiltState(cluster, *pvc);
  return Wait{"EarlierCluster",
              "pods or PVCs of an earlier cluster of this name remain; a new one is created once "
              "they are gone"};
}

std::optional<Step> AdoptPvcs(const WithState& cluster) {
  const State state = WithUnknownPvcs(cluster);
  if (state == cluster.state()) return std::nullopt;
  return SaveState{state};
}

std::optional<Step> StopOnStrayPvc(const WithState& cluster) {
  for (const auto& [name, pvc] : cluster.pvcs()) {
    if (pvc.terminating || !IsStray(cluster, pvc)) continue;
    return Wait{"EarlierCluster",
                fmt::format("PVC {0} holds cluster {1}, but ConfigMap {2} is for cluster {3}. To "
                            "go on with cluster {3}, label that PVC {4}=true, which keeps its "
                            "data. To go on with cluster {1}, give that label to the PVCs of "
                            "cluster {3} instead, and then delete the ConfigMap",
                            name, Hex(Raw(pvc.cluster_id)), StateName(cluster.resource()),
                            Hex(Raw(cluster.state().cluster_id)), kRetiredLabel)};
  }
  return std::nullopt;
}

bool IsStray(const Observed& observed, const Pvc& pvc) {
  return !observed.state || pvc.cluster_id != observed.state->cluster_id;
}

}  // namespace quorate::plan
