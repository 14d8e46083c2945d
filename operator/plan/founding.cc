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

std::optional<Step> AwaitRemount(const Observed& observed, const Seat& founder) {
  const Pod* pod = Find(observed.pods, founder.name);
  const std::string claim = SnapshotClaim(observed.cluster, *observed.state);
  if (pod != nullptr && !pod->terminating && pod->snapshot_claim == claim) return std::nullopt;
  return Wait{"MemberStarting", fmt::format("the pod of {} is being replaced", founder.name)};
}

// An archive where this cluster is to write one is a sign that it had newer data than its source.
std::optional<Step> StopOnArchive(const Observed& observed, const Seat& founder) {
  const std::optional<Backup>& backup = observed.cluster.spec.backup;
  if (!backup) return std::nullopt;
  const auto others = OthersAt(observed, backup->s3);
  if (!others) return ListArchive{founder.name, backup->s3};
  if (others->empty()) return std::nullopt;
  return Wait{"ArchiveExists",
              fmt::format("{} holds the archive of cluster {}, so no cluster with other data is "
                          "started on it; restore it with spec.bootstrap.fromArchive, or choose "
                          "another spec.backup.s3.prefix",
                          Describe(backup->s3), fmt::join(*others, ", "))};
}

Step FoundEmpty(const Observed& observed, const Seat& founder) {
  for (const auto& [name, claim] : observed.aside.claims) {
    if (claim.terminating) continue;
    return Wait{
        "EarlierCluster",
        fmt::format(
            "claim {} holds retired data of an earlier cluster of this name; "
            "restore that cluster with spec.bootstrap, or choose another name. The claim may be "
            "the last copy; in a pod that mounts it, `{}` exports it",
            name, ExportCommand(name))};
  }
  return StopOnArchive(observed, founder).value_or(Found{founder});
}

// The next step for the blank founder of a new resource, by spec.bootstrap. An empty cluster is
// founded only where neither the archive nor a retired claim tells of an earlier one.
Step FoundAsSpecified(const Observed& observed, const Seat& founder) {
  if (const std::optional<Wait> copying = Copying(observed, founder.name)) return *copying;
  const Bootstrap& bootstrap = observed.cluster.spec.bootstrap;
  if (!bootstrap.archive && !bootstrap.snapshot && !bootstrap.etcd) {
    return FoundEmpty(observed, founder);
  }
  // Whoever names a point or a timeline expects data.
  if (bootstrap.archive && bootstrap.archive->create_if_empty && NamedSource(bootstrap).empty()) {
    const auto others = OthersAt(observed, bootstrap.archive->s3);
    if (!others) return ListArchive{founder.name, bootstrap.archive->s3};
    if (others->empty()) return FoundEmpty(observed, founder);
  }
  if (!BootstrapsFromOwnArchive(observed.cluster.spec)) {
    if (std::optional<Step> step = StopOnArchive(observed, founder)) return *step;
  }
  if (std::optional<Step> wait = AwaitRemount(observed, founder)) return *wait;
  if (const auto why = WhyNoTimeline(observed.reports.at(founder.name), bootstrap.archive)) {
    return Wait{"SourceRefused", *why};
  }
  State state = *observed.state;
  state.bootstrap_source = NamedSource(bootstrap);
  return TryRefound(observed, {.state = state,
                               .cluster_id = observed.state->cluster_id,
                               .founder = founder,
                               .source = bootstrap});
}

// For a founder that leads: what is left to do before the state may say "founded".
std::optional<Step> RecordOrigin(const Observed& observed, const Seat& founder) {
  const std::optional<Origin>& origin = Leader(observed)->origin;
  if (!origin) return std::nullopt;
  if (observed.state->origin) return AwaitRemount(observed, founder);
  State state = *observed.state;
  state.origin = origin;
  state.inherits_accounts = true;
  state.attempts = {};
  return SaveState{state, Notice{"Copied", DescribeOrigin(*origin)}};
}

bool HoldsThisCluster(const Observed& observed, MemberId id) {
  const Report* report = ReportFrom(observed, id);
  return report != nullptr && report->cluster_id == observed.state->cluster_id;
}

// No client can reach a member before the state says "founded", so nothing is lost with it.
Step GiveUpFounder(const Observed& observed, const Member& founder, const std::string& reason) {
  State state = *observed.state;
  FindMember(state, founder.id)->standing = Standing::kRemoved;
  CountFailedMember(state, observed.now, reason);
  state.operation->pending.reset();
  state.origin.reset();
  state.attempts = {};
  return SaveState{state, Notice{"MemberDismissed", reason, /*warning=*/true}};
}

Step ChooseFounder(const Observed& observed, const Member& founder) {
  if (const auto reason = CannotJoin(observed, founder)) {
    return GiveUpFounder(observed, founder, *reason);
  }
  const Report* report = ReportFrom(observed, founder.id);
  if (report == nullptr || report->state != MemberState::kBlank) {
    return Wait{"MemberStarting", Ailment(observed, founder.name)};
  }
  const Seat seat{founder.id, founder.name, /*voter=*/true, report->incarnation};
  State state = *observed.state;
  FindMember(state, founder.id)->standing = Standing::kJoining;
  state.operation->pending = Change{.action = Action::kFound, .subject = seat, .intended = {seat}};
  state.auth = observed.cluster.spec.auth;
  return SaveState{state};
}

// A founder that is merely silent may have founded the cluster, so only proof replaces it.
Step AwaitFounder(const Observed& observed, const Seat& seat) {
  if (Leader(observed) != nullptr) {
    if (std::optional<Step> step = RecordOrigin(observed, seat)) return *step;
    SaveState save = RecordVerified(observed, Current(observed).index);
    save.state.founded = true;
    if (!save.state.origin) save.state.bootstrap_source = "";
    TakeAncestry(save.state, *Leader(observed));
    return save;
  }
  const Member& founder = *FindMember(*observed.state, seat.id);
  std::optional<Loss> loss = DiskLoss(observed, seat);
  if (!loss) loss = StorageLoss(observed, founder);
  if (loss) return GiveUpFounder(observed, founder, loss->reason);

  const Report* report = ReportFrom(observed, seat.id);
  if (report != nullptr && report->state == MemberState::kBlank) {
    return FoundAsSpecified(observed, seat);
  }
  return Wait{"MemberStarting", Ailment(observed, seat.name)};
}

}  // namespace

// The first member founds the cluster alone, and the others join it as in any growth.
std::optional<Step> FoundCluster(const Observed& observed) {
  if (observed.state->founded) return std::nullopt;
  State state = *observed.state;
  const Change* pending = PendingChange(*observed.state);
  for (const Member& member : observed.state->members) {
    const bool is_founder = pending != nullptr && pending->subject.id == member.id;
    if (is_founder || !HoldsThisCluster(observed, member.id)) continue;
    state.founded = true;
    state.operation->pending.reset();
    return SaveState{state};
  }
  if (pending != nullptr) return AwaitFounder(observed, pending->subject);

  const std::vector<Member> newcomers = Newcomers(state);
  // A claim may be mountable on one node only.
  const bool alone = !SnapshotClaim(observed.cluster, state).empty();
  const int missing = (alone ? 1 : observed.cluster.spec.replicas) - std::ssize(newcomers);
  if (missing <= 0) return ChooseFounder(observed, newcomers.front());
  if (const std::optional<Wait> wait = BackingOff(observed)) return *wait;
  AddNewcomers(state, observed, missing);
  return SaveState{state};
}

// A pod's volumes cannot be edited. The founder's is replaced as soon as it has the data, before it
// gets clients, so that the owner's claim is free again.
std::optional<Step> RemountSnapshot(const Observed& observed) {
  for (const auto& [name, pod] : observed.pods) {
    if (pod.terminating || pod.snapshot_claim == SnapshotClaim(observed.cluster, *observed.state)) {
      continue;
    }
    Delete step{ObjectKind::kPod, name, pod.uid};
    if (IsDue(observed, step)) return step;
  }
  return std::nullopt;
}

}  // namespace quorate::plan
