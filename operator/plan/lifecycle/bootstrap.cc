#include "operator/plan/lifecycle/bootstrap.h"

#include <fmt/format.h>

#include "operator/plan/busy_state.h"
#include "operator/plan/membership/backoff.h"
#include "operator/plan/membership/replace_lost_member.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/recovery/seed_copy.h"
#include "operator/plan/state_updates.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

// The ids of the other clusters that have written to `storage`. Nothing if that is not known yet. A
// timeline with this cluster's id comes from a seed member that was lost before any client reached
// it.
std::optional<std::vector<std::string>> OthersAt(const WithState& cluster, const Storage& storage) {
  const std::vector<ClusterId>* ids = Find(cluster.observed().archives, Describe(storage));
  if (ids == nullptr) return std::nullopt;
  std::vector<std::string> others;
  for (const ClusterId id : *ids) {
    if (id != cluster.state().cluster_id) others.push_back(Hex(Raw(id)));
  }
  return others;
}

std::optional<Step> AwaitRemount(const WithState& cluster, const ConfigMember& seed_member) {
  const Pod* pod = Find(cluster.pods(), seed_member.name);
  const std::string pvc = SourcePvc(cluster.resource(), cluster.state());
  if (pod != nullptr && !pod->terminating && pod->source_pvc == pvc) return std::nullopt;
  return Wait{"MemberStarting", fmt::format("the pod of {} is being replaced", seed_member.name)};
}

// If the backup prefix already holds an archive, an earlier cluster may have had newer data than
// the source of this one.
std::optional<Step> StopOnArchive(const WithState& cluster, const ConfigMember& seed_member) {
  const std::optional<Backup>& backup = cluster.spec().backup;
  if (!backup) return std::nullopt;
  const auto others = OthersAt(cluster, backup->storage);
  if (!others) return ListArchive{seed_member.name, backup->storage};
  if (others->empty()) return std::nullopt;
  return Wait{
      "ArchiveExists",
      fmt::format("{} holds the archive of cluster {}, so no cluster with other data is "
                  "started on it; restore it with spec.bootstrap.fromArchive, or choose "
                  "another spec.backup.{}.prefix",
                  Describe(backup->storage), fmt::join(*others, ", "), Name(backup->storage.kind))};
}

Step BootstrapEmpty(const WithState& cluster, const ConfigMember& seed_member) {
  for (const auto& [name, pvc] : cluster.inactive().pvcs) {
    if (pvc.terminating) continue;
    return Wait{"EarlierCluster",
                fmt::format("PVC {} holds retired data of an earlier cluster of this name; restore "
                            "that cluster with spec.bootstrap, or choose another name. The PVC may "
                            "be the last copy; in a pod that mounts it, `{}` exports it",
                            name, ExportCommand(name))};
  }
  return StopOnArchive(cluster, seed_member).value_or(BootstrapSeed{seed_member});
}

// The next step for the blank seed member, by spec.bootstrap. An empty cluster is bootstrapped only
// if neither the archive nor a retired PVC shows that there was an earlier cluster.
Step BootstrapFromSpec(const WithState& cluster, const ConfigMember& seed_member) {
  if (const std::optional<Wait> copying = Copying(cluster, seed_member.name)) return *copying;
  const Bootstrap& bootstrap = cluster.spec().bootstrap;
  if (!bootstrap.archive && !bootstrap.snapshot && !bootstrap.etcd) {
    return BootstrapEmpty(cluster, seed_member);
  }
  // Never start empty if the spec names a point or a timeline: the user expects data.
  if (bootstrap.archive && bootstrap.archive->create_if_empty && NamedSource(bootstrap).empty()) {
    const auto others = OthersAt(cluster, bootstrap.archive->storage);
    if (!others) return ListArchive{seed_member.name, bootstrap.archive->storage};
    if (others->empty()) return BootstrapEmpty(cluster, seed_member);
  }
  if (!BootstrapsFromOwnArchive(cluster.spec())) {
    if (std::optional<Step> step = StopOnArchive(cluster, seed_member)) return *step;
  }
  if (std::optional<Step> wait = AwaitRemount(cluster, seed_member)) return *wait;
  if (const auto why = WhyNoTimeline(cluster.reports().at(seed_member.name), bootstrap.archive)) {
    return Wait{"SourceRefused", *why};
  }
  State state = cluster.state();
  state.bootstrap_source = NamedSource(bootstrap);
  return TryRestoreSeed(cluster, {.state = state,
                                  .cluster_id = cluster.state().cluster_id,
                                  .seed_member = seed_member,
                                  .source = bootstrap});
}

// For a seed member that leads: what is left to do before State::bootstrapped may be set.
std::optional<Step> RecordOrigin(const WithLeader& cluster, const ConfigMember& seed_member) {
  const std::optional<Origin>& origin = cluster.leader().origin;
  if (!origin) return std::nullopt;
  if (cluster.state().origin) return AwaitRemount(cluster, seed_member);
  State state = cluster.state();
  state.origin = origin;
  state.inherits_accounts = true;
  state.attempts = {};
  return SaveState{state, Event{"Copied", DescribeOrigin(*origin)}};
}

bool HoldsThisCluster(const WithState& cluster, MemberId id) {
  const Report* report = ReportFrom(cluster, id);
  return report != nullptr && report->cluster_id == cluster.state().cluster_id;
}

// No client can reach a member before State::bootstrapped is set, so no write is lost.
Step GiveUpSeedMember(const Bootstrapping& cluster, const Member& seed_member,
                      const std::string& reason) {
  BusyState state(cluster);
  FindMember(state, seed_member.id)->phase = MemberPhase::kRemoved;
  CountFailedMember(state, cluster.now(), reason);
  state.operation().pending.reset();
  state.origin.reset();
  state.attempts = {};
  return SaveState{state, Event{"MemberDismissed", reason, /*warning=*/true}};
}

Step ChooseSeedMember(const Bootstrapping& cluster, const Member& seed_member) {
  if (const auto reason = CannotJoin(cluster, seed_member)) {
    return GiveUpSeedMember(cluster, seed_member, *reason);
  }
  const Report* report = ReportFrom(cluster, seed_member.id);
  if (report == nullptr || report->state != MemberState::kBlank) {
    return Wait{"MemberStarting", UnhealthyReason(cluster, seed_member.name)};
  }
  const ConfigMember entry{seed_member.id, seed_member.name, /*voter=*/true, report->incarnation};
  BusyState state(cluster);
  FindMember(state, seed_member.id)->phase = MemberPhase::kJoining;
  state.operation().pending =
      MembershipChange{.action = Action::kBootstrap, .subject = entry, .intended = {entry}};
  state.auth = cluster.spec().auth;
  return SaveState{state};
}

Step FinishBootstrap(const Busy& cluster, const MembershipChange& change) {
  if (std::optional<Step> step = RecordOrigin(cluster, change.subject)) return *step;
  SaveState save = RecordVerified(cluster, change, cluster.configuration().index);
  save.state.bootstrapped = true;
  if (!save.state.origin) save.state.bootstrap_source = "";
  TakeAncestry(save.state, cluster.leader());
  return save;
}

// A silent seed member may have bootstrapped the cluster, so it is replaced only on proof of loss.
Step AwaitSeedMember(const Bootstrapping& cluster, const MembershipChange& change) {
  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  if (const std::optional<Busy> busy = with_leader ? IfBusy(*with_leader) : std::nullopt) {
    return FinishBootstrap(*busy, change);
  }
  const ConfigMember& entry = change.subject;
  const Member& seed_member = *FindMember(cluster.state(), entry.id);
  std::optional<Loss> loss = DiskLoss(cluster, entry);
  if (!loss) loss = StorageLoss(cluster, seed_member);
  if (loss) return GiveUpSeedMember(cluster, seed_member, loss->reason);

  const Report* report = ReportFrom(cluster, entry.id);
  if (report != nullptr && report->state == MemberState::kBlank) {
    return BootstrapFromSpec(cluster, entry);
  }
  return Wait{"MemberStarting", UnhealthyReason(cluster, entry.name)};
}

Step NextBootstrapStep(const Bootstrapping& cluster) {
  BusyState state(cluster);
  const std::optional<MembershipChange>& pending = cluster.operation().pending;
  for (const Member& member : cluster.state().members) {
    const bool is_seed_member = pending && pending->subject.id == member.id;
    if (is_seed_member || !HoldsThisCluster(cluster, member.id)) continue;
    state.bootstrapped = true;
    state.operation().pending.reset();
    return SaveState{state};
  }
  if (pending) return AwaitSeedMember(cluster, *pending);

  const std::vector<Member> new_members = NewMembers(state);
  // A PVC may be mountable on one node only.
  const bool alone = !SourcePvc(cluster.resource(), state).empty();
  const int missing = (alone ? 1 : cluster.spec().replicas) - std::ssize(new_members);
  if (missing <= 0) return ChooseSeedMember(cluster, new_members.front());
  if (const std::optional<Wait> wait = BackingOff(cluster)) return *wait;
  AddNewMembers(state, cluster, missing);
  return SaveState{state};
}

}  // namespace

// The seed member bootstraps the cluster alone, and the others join it as in any scale-up.
std::optional<Step> BootstrapCluster(const WithState& cluster) {
  if (cluster.state().bootstrapped) return std::nullopt;
  if (const auto bootstrapping = IfBootstrapping(cluster)) return NextBootstrapStep(*bootstrapping);
  return Wait{
      "StateUnreadable",
      fmt::format("ConfigMap {} cannot be used: it has no operation, although the cluster is "
                  "not bootstrapped; restore it, or delete it to have it rebuilt from the PVCs",
                  StateName(cluster.resource()))};
}

// A pod's volumes cannot be edited. So the seed member's pod is replaced as soon as it has the
// data, and before it gets clients. That frees the user's PVC with the snapshot.
std::optional<Step> RemountSource(const WithState& cluster) {
  for (const auto& [name, pod] : cluster.pods()) {
    if (pod.terminating || pod.source_pvc == SourcePvc(cluster.resource(), cluster.state())) {
      continue;
    }
    Delete step{ObjectKind::kPod, name, pod.uid};
    if (IsDue(cluster, step)) return step;
  }
  return std::nullopt;
}

}  // namespace quorate::plan
