#include "operator/plan/takeover.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

// A state that was rebuilt, or that version 0.1 wrote, names no resource. Only pods then tell that
// this one was already running the cluster.
bool IsNewToTheData(const Observed& observed) {
  const std::string& uid = observed.state->resource_uid;
  if (!uid.empty()) return uid != observed.cluster.uid;
  return std::ranges::all_of(observed.pods, [](const auto& entry) {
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

std::optional<Wait> BootstrapConflict(const Observed& observed) {
  const Cluster& cluster = observed.cluster;
  if (!observed.state->bootstrapped || !IsNewToTheData(observed)) return std::nullopt;
  const std::string named = NamedSource(cluster.spec.bootstrap);
  if (named.empty() || MayHaveComeFrom(*observed.state, cluster.spec.bootstrap))
    return std::nullopt;
  return Wait{
      "RetainedData",
      fmt::format("spec.bootstrap names {0}, but an earlier cluster of this name has left other "
                  "data, so no member is started. To go on with that data, remove spec.bootstrap. "
                  "To start from the named source and keep the old volumes, run `kubectl label pvc "
                  "-n {1} -l {2}={3} {4}=true --overwrite`, then `kubectl delete configmap -n {1} "
                  "{5}`",
                  named, cluster.ns, kClusterLabel, cluster.name, kRetiredLabel,
                  StateName(cluster))};
}

std::optional<Step> TakeOverData(const Observed& observed) {
  if (observed.state->resource_uid == observed.cluster.uid) return std::nullopt;
  if (const std::optional<Wait> conflict = BootstrapConflict(observed)) return *conflict;
  State state = *observed.state;
  // The QuorateUsers and QuorateRoles may come after the resource.
  state.inherits_accounts |= state.bootstrapped && IsNewToTheData(observed);
  state.resource_uid = observed.cluster.uid;
  const Bootstrap& bootstrap = observed.cluster.spec.bootstrap;
  const std::string named = NamedSource(bootstrap);
  if (!state.bootstrap_source && !named.empty() && MayHaveComeFrom(state, bootstrap)) {
    state.bootstrap_source = named;
  }
  // A paused cluster that is whole stays Ready when the operator is upgraded.
  if (observed.cluster.spec.paused && !IsNewToTheData(observed)) return std::nullopt;
  return SaveState{state};
}

}  // namespace quorate::plan
