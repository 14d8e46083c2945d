#include "operator/plan/lifecycle/adopt_data.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// A state that was rebuilt, or that version 0.1 wrote, names no resource. Then only the pods show
// that this resource was already running the cluster.
bool IsNewToTheData(const WithState& cluster) {
  const std::string& uid = cluster.state().resource_uid;
  if (!uid.empty()) return uid != cluster.resource().uid;
  return std::ranges::all_of(cluster.pods(), [](const auto& entry) {
    return entry.second.terminating || entry.second.orphaned;
  });
}

// Version 0.1 recorded only the origin, which a recovery or a restore overwrites.
bool MayHaveComeFrom(const State& state, const Bootstrap& bootstrap) {
  if (state.bootstrap_source) return *state.bootstrap_source == NamedSource(bootstrap);
  const auto is_creation = [](const Operation& each) {
    return each.kind == OperationKind::kCreate;
  };
  if (!state.former_ids.empty() || std::ranges::none_of(state.history, is_creation)) return true;
  if (!state.origin) return false;
  const Origin& origin = *state.origin;
  if (bootstrap.etcd) return origin.kind == OriginKind::kEtcd;
  if (bootstrap.snapshot) {
    return origin.kind == OriginKind::kSnapshot &&
           origin.source.ends_with(bootstrap.snapshot->path);
  }
  const auto& [revision, time, timeline] = bootstrap.archive->point;
  return origin.kind == OriginKind::kArchive && timeline.empty() &&
         (!revision || *revision == origin.point.revision) && (!time || *time >= origin.point.time);
}

}  // namespace

std::optional<Wait> BootstrapConflict(const WithState& cluster) {
  const Cluster& resource = cluster.resource();
  if (!cluster.state().bootstrapped || !IsNewToTheData(cluster)) return std::nullopt;
  const std::string named = NamedSource(resource.spec.bootstrap);
  if (named.empty() || MayHaveComeFrom(cluster.state(), resource.spec.bootstrap)) {
    return std::nullopt;
  }
  return Wait{
      "RetainedData",
      fmt::format("spec.bootstrap names {0}, but an earlier cluster of this name has left other "
                  "data, so no member is started. To go on with that data, remove spec.bootstrap. "
                  "To start from the named source and keep the old volumes, run `kubectl label pvc "
                  "-n {1} -l {2}={3} {4}=true --overwrite`, then `kubectl delete configmap -n {1} "
                  "{5}`",
                  named, resource.ns, kClusterLabel, resource.name, kRetiredLabel,
                  StateName(resource))};
}

std::optional<Step> TakeOverData(const WithState& cluster) {
  if (cluster.state().resource_uid == cluster.resource().uid) return std::nullopt;
  if (const std::optional<Wait> conflict = BootstrapConflict(cluster)) return *conflict;
  State state = cluster.state();
  // The QuorateUsers and QuorateRoles may come after the resource.
  state.inherits_accounts |= state.bootstrapped && IsNewToTheData(cluster);
  state.resource_uid = cluster.resource().uid;
  const Bootstrap& bootstrap = cluster.spec().bootstrap;
  const std::string named = NamedSource(bootstrap);
  if (!state.bootstrap_source && !named.empty() && MayHaveComeFrom(state, bootstrap)) {
    state.bootstrap_source = named;
  }
  // A healthy cluster that is paused stays Ready when the operator is upgraded.
  if (cluster.spec().paused && !IsNewToTheData(cluster)) return std::nullopt;
  return SaveState{state};
}

}  // namespace quorate::plan
