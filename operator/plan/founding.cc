// The first member of a new resource founds the cluster, on nothing or on a copy of old data.
#include <fmt/format.h>

#include "operator/plan/backoff.h"
#include "operator/plan/copying.h"
#include "operator/plan/edits.h"
#include "operator/plan/loss.h"
#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

// The ids of the other clusters that have written there. Nothing if that is not known yet. A
// timeline with this cluster's id is that of a founder that was lost before any client reached it.
std::optional<std::vector<std::string>> OthersAt(const Observed& observed, const S3& s3) {
  const std::vector<ClusterId>* ids = Find(observed.archives, Describe(s3));
  if (ids == nullptr) return std::nullopt;
  std::vector<std::string> others;
  for (const ClusterId id : *ids) {
    if (id != observed.state->cluster_id) others.push_back(Hex(Raw(id)));
  }
  return others;
}

std::optional<Step> AwaitRemount(const Observed& observed, const ConfigMember& seed_member) {
  const Pod* pod = Find(observed.pods, seed_member.name);
  const std::string pvc = SnapshotPvc(observed.cluster, *observed.state);
  if (pod != nullptr && !pod->terminating && pod->snapshot_pvc == pvc) return std::nullopt;
  return Wait{"MemberStarting", fmt::format("the pod of {} is being replaced", seed_member.name)};
}

// An archive where this cluster is to write one is a sign that it had newer data than its source.
std::optional<Step> StopOnArchive(const Observed& observed, const ConfigMember& seed_member) {
  const std::optional<Backup>& backup = observed.cluster.spec.backup;
  if (!backup) return std::nullopt;
  const auto others = OthersAt(observed, backup->s3);
  if (!others) return ListArchive{seed_member.name, backup->s3};
  if (others->empty()) return std::nullopt;
  return Wait{"ArchiveExists",
              fmt::format("{} holds the archive of cluster {}, so no cluster with other data is "
                          "started on it; restore it with spec.bootstrap.fromArchive, or choose "
                          "another spec.backup.s3.prefix",
                          Describe(backup->s3), fmt::join(*others, ", "))};
}

Step FoundEmpty(const Observed& observed, const ConfigMember& seed_member) {
  for (const auto& [name, pvc] : observed.aside.pvcs) {
    if (pvc.terminating) continue;
    return Wait{
        "EarlierCluster",
        fmt::format(
            "claim {} holds retired data of an earlier cluster of this name; "
            "restore that cluster with spec.bootstrap, or choose another name. The claim may be "
            "the last copy; in a pod that mounts it, `{}` exports it",
            name, ExportCommand(name))};
  }
  return StopOnArchive(observed, seed_member).value_or(BootstrapSeed{seed_member});
}

// The next step for the blank founder of a new resource, by spec.bootstrap. An empty cluster is
// founded only where neither the archive nor a retired claim tells of an earlier one.
Step FoundAsSpecified(const Observed& observed, const ConfigMember& seed_member) {
  if (const std::optional<Wait> copying = Copying(observed, seed_member.name)) return *copying;
  const Bootstrap& bootstrap = observed.cluster.spec.bootstrap;
  if (!bootstrap.archive && !bootstrap.snapshot && !bootstrap.etcd) {
    return FoundEmpty(observed, seed_member);
  }
  // Whoever names a point or a timeline expects data.
  if (bootstrap.archive && bootstrap.archive->create_if_empty && NamedSource(bootstrap).empty()) {
    const auto others = OthersAt(observed, bootstrap.archive->s3);
    if (!others) return ListArchive{seed_member.name, bootstrap.archive->s3};
    if (others->empty()) return FoundEmpty(observed, seed_member);
  }
  if (!BootstrapsFromOwnArchive(observed.cluster.spec)) {
    if (std::optional<Step> step = StopOnArchive(observed, seed_member)) return *step;
  }
  if (std::optional<Step> wait = AwaitRemount(observed, seed_member)) return *wait;
  if (const auto why = WhyNoTimeline(observed.reports.at(seed_member.name), bootstrap.archive)) {
    return Wait{"SourceRefused", *why};
  }
  State state = *observed.state;
  state.bootstrap_source = NamedSource(bootstrap);
  return TryRestoreSeed(observed, {.state = state,
                                   .cluster_id = observed.state->cluster_id,
                                   .seed_member = seed_member,
                                   .source = bootstrap});
}

// For a founder that leads: what is left to do before the state may say "founded".
std::optional<Step> RecordOrigin(const Observed& observed, const ConfigMember& seed_member) {
  const std::optional<Origin>& origin = Leader(observed)->origin;
  if (!origin) return std::nullopt;
  if (observed.state->origin) return AwaitRemount(observed, seed_member);
  State state = *observed.state;
  state.origin = origin;
  state.inherits_accounts = true;
  state.attempts = {};
  return SaveState{state, Event{"Copied", DescribeOrigin(*origin)}};
}

bool HoldsThisCluster(const Observed& observed, MemberId id) {
  const Report* report = ReportFrom(observed, id);
  return report != nullptr && report->cluster_id == observed.state->cluster_id;
}

// No client can reach a member before the state says "founded", so nothing is lost with it.
Step GiveUpSeedMember(const Observed& observed, const Member& seed_member,
                      const std::string& reason) {
  State state = *observed.state;
  FindMember(state, seed_member.id)->phase = MemberPhase::kRemoved;
  CountFailedMember(state, observed.now, reason);
  state.operation->pending.reset();
  state.origin.reset();
  state.attempts = {};
  return SaveState{state, Event{"MemberDismissed", reason, /*warning=*/true}};
}

Step ChooseSeedMember(const Observed& observed, const Member& seed_member) {
  if (const auto reason = CannotJoin(observed, seed_member)) {
    return GiveUpSeedMember(observed, seed_member, *reason);
  }
  const Report* report = ReportFrom(observed, seed_member.id);
  if (report == nullptr || report->state != MemberState::kBlank) {
    return Wait{"MemberStarting", Ailment(observed, seed_member.name)};
  }
  const ConfigMember entry{seed_member.id, seed_member.name, /*voter=*/true, report->incarnation};
  State state = *observed.state;
  FindMember(state, seed_member.id)->phase = MemberPhase::kJoining;
  state.operation->pending =
      Change{.action = Action::kBootstrap, .subject = entry, .intended = {entry}};
  state.auth = observed.cluster.spec.auth;
  return SaveState{state};
}

// A founder that is merely silent may have founded the cluster, so only proof replaces it.
Step AwaitSeedMember(const Observed& observed, const ConfigMember& entry) {
  if (Leader(observed) != nullptr) {
    if (std::optional<Step> step = RecordOrigin(observed, entry)) return *step;
    SaveState save = RecordVerified(observed, Current(observed).index);
    save.state.bootstrapped = true;
    if (!save.state.origin) save.state.bootstrap_source = "";
    TakeAncestry(save.state, *Leader(observed));
    return save;
  }
  const Member& seed_member = *FindMember(*observed.state, entry.id);
  std::optional<Loss> loss = DiskLoss(observed, entry);
  if (!loss) loss = StorageLoss(observed, seed_member);
  if (loss) return GiveUpSeedMember(observed, seed_member, loss->reason);

  const Report* report = ReportFrom(observed, entry.id);
  if (report != nullptr && report->state == MemberState::kBlank) {
    return FoundAsSpecified(observed, entry);
  }
  return Wait{"MemberStarting", Ailment(observed, entry.name)};
}

}  // namespace

// The first member founds the cluster alone, and the others join it as in any growth.
std::optional<Step> BootstrapCluster(const Observed& observed) {
  if (observed.state->bootstrapped) return std::nullopt;
  State state = *observed.state;
  const Change* pending = PendingChange(*observed.state);
  for (const Member& member : observed.state->members) {
    const bool is_seed_member = pending != nullptr && pending->subject.id == member.id;
    if (is_seed_member || !HoldsThisCluster(observed, member.id)) continue;
    state.bootstrapped = true;
    state.operation->pending.reset();
    return SaveState{state};
  }
  if (pending != nullptr) return AwaitSeedMember(observed, pending->subject);

  const std::vector<Member> joiners = Joiners(state);
  // A claim may be mountable on one node only.
  const bool alone = !SnapshotPvc(observed.cluster, state).empty();
  const int missing = (alone ? 1 : observed.cluster.spec.replicas) - std::ssize(joiners);
  if (missing <= 0) return ChooseSeedMember(observed, joiners.front());
  if (const std::optional<Wait> wait = BackingOff(observed)) return *wait;
  AddJoiners(state, observed, missing);
  return SaveState{state};
}

// A pod's volumes cannot be edited. The founder's is replaced as soon as it has the data, before it
// gets clients, so that the owner's claim is free again.
std::optional<Step> RemountSnapshot(const Observed& observed) {
  for (const auto& [name, pod] : observed.pods) {
    if (pod.terminating || pod.snapshot_pvc == SnapshotPvc(observed.cluster, *observed.state)) {
      continue;
    }
    Delete step{ObjectKind::kPod, name, pod.uid};
    if (IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

}  // namespace quorate::plan
