// The resource comes and goes, and its data may outlive it.
#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "operator/plan/edits.h"
#include "operator/plan/leftovers.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

// Only the state can vouch for a claim.
bool IsStray(const Observed& observed, const Pvc& pvc) {
  return !observed.state || pvc.cluster_id != observed.state->cluster_id;
}

// The state goes last, so that it marks the data as founded for as long as there is any.
std::optional<Step> DeleteEverything(const Observed& observed) {
  for (const auto& [name, pod] : observed.pods) {
    if (!pod.terminating) return Delete{ObjectKind::kPod, name, pod.uid};
  }
  for (const auto& [name, pvc] : observed.pvcs) {
    if (pvc.terminating || IsStray(observed, pvc)) continue;
    if (!pvc.kept.empty()) return RetirePvc{name};
    return Delete{ObjectKind::kPvc, name, pvc.uid};
  }
  for (const auto& [name, secret] : observed.secrets) {
    if (!secret.terminating) return Delete{ObjectKind::kSecret, name, secret.uid};
  }
  if (observed.state_uid.empty()) return std::nullopt;
  return Delete{ObjectKind::kState, StateName(observed.cluster), observed.state_uid};
}

State BareState(const Observed& observed, ClusterId id) {
  const Spec& spec = observed.cluster.spec;
  return {.cluster_id = id,
          .image = observed.default_image,
          .domain = observed.domain,
          .auth = spec.auth};
}

Step NewState(const Observed& observed) {
  State state = BareState(observed, ClusterId{FreshId(observed, 0)});
  state.resource_uid = observed.cluster.uid;
  state.operation = Operation{.kind = OperationKind::kCreate,
                              .reason = "the resource was created",
                              .started_at = observed.now,
                              .progressed_at = observed.now};
  return SaveState{state, Event{"Create", "creating cluster " + Hex(Raw(state.cluster_id))}};
}

// The claims name the last image that all voters ran, unless they are older than that annotation.
// Then the pod that has run longest is the least likely to be trying a new one.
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

// A claim that the state does not know is never simply deleted: its member is started, and the
// cluster's configuration then says what it is.
State WithUnknownPvcs(const Observed& observed) {
  State state = *observed.state;
  const auto number = [&](const Member& member) {
    return MemberNumber(observed.cluster, member.name);
  };
  for (const auto& [name, pvc] : observed.pvcs) {
    if (IsStray(observed, pvc) || HasMember(state, name)) continue;
    const Member found{name, pvc.member_id, pvc.slot, MemberPhase::kDismissed, /*voted=*/true};
    // As a member it would undo the fencing, and the survivors' pods would be stopped.
    if (IsFencedOff(state)) {
      state.retired.push_back({.member = found, .cluster_id = state.cluster_id});
      continue;
    }
    Member& member = state.members.emplace_back(found);
    // It may be an old claim that was being kept, so it stays until the voters are all apart.
    const int replicas = observed.cluster.spec.replicas;
    member.tolerance = {replicas / 2, observed.zones >= replicas ? replicas / 2 : 0};
    if (number(member) < observed.state->next_number) continue;
    // The state is older than the data, as after a restore from a backup.
    member.phase = MemberPhase::kVoter;
    state.next_number = std::max(state.next_number, number(member) + 1);
    state.bootstrapped = true;
  }
  if (state != *observed.state) std::ranges::sort(state.members, {}, number);
  return state;
}

// Whether these claims were ever part of a cluster is unknown, so they are taken to have been.
Step RebuiltState(const Observed& observed, const Pvc& oldest) {
  State state = BareState(observed, oldest.cluster_id);
  state.bootstrapped = true;
  state.bootstrap_source = oldest.bootstrap_source;
  state.inherits_accounts = true;
  std::string message = fmt::format("ConfigMap {} was missing; rebuilt it from the claims",
                                    StateName(observed.cluster));
  if (const std::optional<std::string> image = LastImage(observed, oldest.cluster_id)) {
    state.image = *image;
  } else {
    message += fmt::format(". They name no image, so an empty spec.image means {}", state.image);
  }
  for (const ClusterId id : RetireLeftovers(state, observed)) {
    message += fmt::format(
        ". The claims of cluster {} are left over from a restore, and are retired", Hex(Raw(id)));
  }
  // Without its members, the state would tell of a lost quorum.
  Observed rebuilt = observed;
  rebuilt.state = state;
  return Irrevocably({WithUnknownPvcs(rebuilt), Event{"StateRebuilt", message, /*warning=*/true}});
}

// During a recovery there is no voter, and so no proof.
bool AllVotersRunTheSpec(const Observed& observed) {
  int voters = 0;
  for (const Member& member : observed.state->members) {
    if (member.phase != MemberPhase::kVoter) continue;
    const Pod* pod = Find(observed.pods, member.name);
    if (pod == nullptr || !pod->ready || pod->outdated) return false;
    ++voters;
  }
  return voters > 0;
}

}  // namespace

// It asks no member, so it finishes even when none answers.
std::optional<Step> TearDown(const Observed& observed) {
  const Cluster& cluster = observed.cluster;
  if (!cluster.deleting) return std::nullopt;
  if (!cluster.has_finalizer) return Wait{"Deleting", "the resource is being deleted"};
  if (cluster.spec.when_deleted == WhenDeleted::kDelete) {
    if (std::optional<Step> step = DeleteEverything(observed)) return step;
  }
  return SetFinalizer{false};
}

// Retaining takes no work, so such a resource can be deleted even after the operator is gone.
std::optional<Step> DropFinalizer(const Observed& observed) {
  const Cluster& cluster = observed.cluster;
  if (!cluster.has_finalizer || cluster.spec.when_deleted == WhenDeleted::kDelete)
    return std::nullopt;
  return SetFinalizer{false};
}

std::optional<Step> AddFinalizer(const Observed& observed) {
  const Cluster& cluster = observed.cluster;
  if (cluster.has_finalizer || cluster.spec.when_deleted == WhenDeleted::kRetain)
    return std::nullopt;
  return SetFinalizer{true};
}

// A resource from a backup is a sign of an earlier cluster, whose claims may be on their way.
std::optional<Step> AwaitRestoredData(const Observed& observed) {
  const bool bare = observed.state_uid.empty() && observed.pvcs.empty();
  const bool names_archive = BootstrapsFromOwnArchive(observed.cluster.spec);
  if (!observed.cluster.restored || !bare || names_archive) return std::nullopt;
  return Wait{"AwaitingRestore",
              fmt::format("the resource was restored without its claims and ConfigMap {}; restore "
                          "them too, or remove its label {} to start empty",
                          StateName(observed.cluster), kRestoreLabel)};
}

// A new cluster is begun only where there is no sign of an earlier one.
std::optional<Step> OpenState(const Observed& observed) {
  if (!observed.state_error.empty()) {
    return Wait{"StateUnreadable", fmt::format("ConfigMap {} cannot be used: {}",
                                               StateName(observed.cluster), observed.state_error)};
  }
  if (observed.state) return std::nullopt;
  if (observed.pvcs.empty() && observed.pods.empty()) return NewState(observed);
  if (const Pvc* pvc = FirstPvcOfLiveCluster(observed)) return RebuiltState(observed, *pvc);
  return Wait{"EarlierCluster",
              "pods or claims of an earlier cluster of this name remain; a new one is created "
              "once they are gone"};
}

std::optional<Step> AdoptPvcs(const Observed& observed) {
  const State state = WithUnknownPvcs(observed);
  if (state == *observed.state) return std::nullopt;
  return SaveState{state};
}

// An image is remembered once it has proved itself, so that emptying spec.image undoes a bad one.
// The chart's counts only until the founding, so that a wrong one can be corrected.
std::optional<Step> RememberImage(const Observed& observed) {
  State state = *observed.state;
  const std::string& named = observed.cluster.spec.image;
  const auto outdated = [](const auto& pod) { return pod.second.outdated; };
  if (!named.empty()) {
    const bool founds = !state.bootstrapped && std::ranges::none_of(observed.pods, outdated);
    if (founds || AllVotersRunTheSpec(observed)) state.image = named;
  } else if (!state.bootstrapped && std::ranges::all_of(observed.pods, outdated)) {
    state.image = observed.default_image;
  }
  if (state.image == observed.state->image) return std::nullopt;
  return SaveState{state};
}

// The first claim is written first, and is the one that a rebuilt state reads.
std::optional<Step> CopyImageToPvcs(const Observed& observed) {
  for (const auto& [name, pvc] : observed.pvcs) {
    if (pvc.terminating || IsStray(observed, pvc)) continue;
    MarkPvc step{name, observed.state->image};
    if (pvc.image != step.image && IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

std::optional<Step> StopOnStrayPvc(const Observed& observed) {
  for (const auto& [name, pvc] : observed.pvcs) {
    if (pvc.terminating || !IsStray(observed, pvc)) continue;
    return Wait{
        "EarlierCluster",
        fmt::format("claim {0} holds cluster {1}, but ConfigMap {2} is for cluster {3}. To go "
                    "on with cluster {3}, label that claim {4}=true, which keeps its data. To go "
                    "on with cluster {1}, give that label to the claims of cluster {3} instead, "
                    "and then delete the ConfigMap",
                    name, Hex(Raw(pvc.cluster_id)), StateName(observed.cluster),
                    Hex(Raw(observed.state->cluster_id)), kRetiredLabel)};
  }
  return std::nullopt;
}

}  // namespace quorate::plan
