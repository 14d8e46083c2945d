#include "operator/plan/status/recovery_status.h"

#include <fmt/format.h>

#include <utility>

#include "operator/model/names.h"
#include "operator/plan/lifecycle/adopt_data.h"
#include "operator/plan/lifecycle/requests.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/recovery/quorum_loss.h"
#include "operator/plan/recovery/seed_copy.h"
#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

constexpr std::chrono::minutes kMaxBackupLag(1);

constexpr char kNotRestarted[] = "the leader has not been restarted with spec.backup yet";

Condition BackupsCurrent(const WithState& cluster) {
  constexpr char kType[] = "BackupsCurrent";
  if (!cluster.state().bootstrapped) {
    return {kType, "False", "Creating", "the cluster has not been bootstrapped yet"};
  }
  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  if (!with_leader) return {kType, "Unknown", "NoLeader", "there is no leader to ask"};
  const BackupReport& backup = with_leader->leader().backup;
  if (!backup.configured) return {kType, "False", "NotStarted", kNotRestarted};

  if (!backup.error.empty()) return {kType, "False", "StoreFailing", backup.error};
  if (Raw(backup.shipped.index) == 0 || (backup.listed && backup.windows.empty())) {
    return {kType, "False", "FirstSnapshot", "the first snapshot is being taken"};
  }
  if (backup.behind > kMaxBackupLag) {
    return {kType, "False", "Behind",
            "the archive is more than a minute behind, and catching up; if this lasts, the bucket "
            "takes data more slowly than clients write it"};
  }
  // What the cluster has recorded as shipped may have gone to another bucket.
  if (backup.windows.empty()) {
    return {kType, "Unknown", "ReadingBucket",
            "the leader has not found a snapshot in the bucket yet"};
  }
  return {kType, "True", "Current",
          backup.windows.size() > 1
              ? "the archive is up to date, but has a gap; see status.backup.windows"
              : "the archive is up to date"};
}

Condition BackupVerified(const WithState& cluster) {
  constexpr char kType[] = "BackupVerified";
  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  if (!with_leader) return {kType, "Unknown", "NoLeader", "there is no leader to ask"};
  const std::optional<Verification>& last = with_leader->leader().backup.verification;
  if (!last || last->time == PreciseTime()) {
    return {kType, "Unknown", "NotTestedYet", "the first test restore has not ended"};
  }
  const std::string test = fmt::format("revision {} at {}", last->revision, WriteTime(last->time));
  if (last->error.empty()) {
    return {kType, "True", "Restored", "the test restore of " + test + " matched the cluster"};
  }
  return {kType, "False", "RestoreFails",
          fmt::format("the test restore of {} failed: {}", test, last->error)};
}

// Warns if applying this manifest again would restore the same old point.
std::optional<std::string> StaleBootstrapWarning(const Spec& spec) {
  if (!BootstrapsFromOwnArchive(spec) || NamedSource(spec.bootstrap).empty()) return std::nullopt;
  return "spec.bootstrap.fromArchive still names a point, a timeline or a cluster id, so another "
         "rebuild from this manifest would lack what has been written since; remove that field";
}

// A snapshot after the last window may be newer than the report.
bool IsOutside(const TakenBackup& backup, const std::vector<Window>& windows) {
  const auto compare = [&](const Point& point) {
    return Raw(backup.index) != 0 ? backup.index <=> point.index
                                  : backup.revision <=> point.revision;
  };
  for (const Window& window : windows) {
    if (std::is_lteq(compare(window.last))) return std::is_lt(compare(window.first));
  }
  return windows.empty();
}

bool HasExpired(const TakenBackup& backup, const BackupReport& report) {
  const auto is_in = [&](const std::string& timeline) {
    return backup.location.find(fmt::format("/{}/", timeline)) != std::string::npos;
  };
  if (is_in(report.timeline)) return IsOutside(backup, report.windows);
  for (const Timeline& earlier : report.earlier) {
    if (is_in(earlier.name)) return IsOutside(backup, earlier.windows);
  }
  return true;
}

// Otherwise the status of a cluster that is not started would report a lost quorum.
void ShowBootstrapConflict(const Wait& conflict, Status& status) {
  status.phase = "Degraded";
  status.quorum_loss.reset();
  *FindBy(status.conditions, "Available", &Condition::type) = {"Available", "False",
                                                               conflict.reason, conflict.message};
}

void ShowReadOnly(const std::string& reason, Status& status) {
  status.read_only = reason;
  Condition& available = *FindBy(status.conditions, "Available", &Condition::type);
  if (available.status != "True") return;
  available.reason = "ReadOnly";
  available.message = "a quorum serves reads, but the cluster is read-only: " + reason;
}

Condition SourceUnchanged(const WithState& cluster) {
  constexpr char kType[] = "SourceUnchanged";
  const int64_t copied = cluster.state().origin->point.revision;
  if (cluster.state().source_moved_to != 0) {
    return {kType, "False", "SourceChanged",
            fmt::format(
                "the source was copied at revision {}, and was later written to, up to revision "
                "{}. This cluster lacks those writes. Keep it if a client has written to it, "
                "and reconcile the two; spec.follow moves an etcd that is in use",
                copied, cluster.state().source_moved_to)};
  }
  if (cluster.observed().source.revision == copied) {
    return {
        kType, "True", "Unchanged",
        fmt::format("nobody has written to the source since it was copied at revision {}", copied)};
  }
  if (cluster.observed().source.error.empty()) {
    return {kType, "Unknown", "Asking", "the source has not confirmed the copied revision yet"};
  }
  return {kType, "Unknown", "SourceUnreachable",
          fmt::format("{}; once the source is shut down, remove spec.bootstrap",
                      cluster.observed().source.error)};
}

}  // namespace

void ShowRecovery(const WithState& cluster, Status& status) {
  const State& state = cluster.state();
  status.origin = state.origin;
  status.quorum_loss = AssessQuorumLoss(cluster);
  for (const auto& [name, pvc] : cluster.inactive().pvcs) {
    if (pvc.retired && pvc.kept.empty() && !pvc.terminating) {
      status.retired_pvcs.push_back(name);
    }
  }
  const bool regrowing = state.operation && status.phase != "QuorumLost" &&
                         status.phase != "Hibernated" &&
                         (state.operation->kind == OperationKind::kRecoverQuorum ||
                          state.operation->kind == OperationKind::kRestore);
  if ((state.recovery || regrowing) && !cluster.resource().deleting) status.phase = "Recovering";

  const std::optional<WithLeader> with_leader = IfLeader(cluster);
  if (with_leader && !with_leader->leader().read_only.empty()) {
    ShowReadOnly(with_leader->leader().read_only, status);
  }
  if (const auto conflict = BootstrapConflict(cluster);
      conflict && !with_leader && !cluster.resource().deleting) {
    ShowBootstrapConflict(*conflict, status);
  }
  status.undeclared_accounts = state.undeclared_accounts;

  if (cluster.spec().backup) {
    status.backup = with_leader ? with_leader->leader().backup : BackupReport();
    if (const auto warning = StaleBootstrapWarning(cluster.spec())) {
      status.backup->warnings.push_back({BackupWarning::Kind::kStaleBootstrap, *warning});
    }
    status.conditions.push_back(BackupsCurrent(cluster));
    if (!cluster.spec().backup->verify_schedule.empty())
      status.conditions.push_back(BackupVerified(cluster));
  }
  if (cluster.spec().bootstrap.etcd && (WatchesSource(cluster) || state.source_moved_to != 0)) {
    status.conditions.push_back(SourceUnchanged(cluster));
  }
}

std::optional<Operation> OperationToShow(const State& state) {
  if (!state.recovery) return state.operation;
  const bool restoring = RunningRequest(state, RequestType::kRestore) != nullptr;
  return Operation{.kind = restoring ? OperationKind::kRestore : OperationKind::kRecoverQuorum,
                   .reason = state.recovery->reason,
                   .started_at = state.recovery->started_at};
}

std::vector<TakenBackup> ChangedBackups(const Observed& observed) {
  std::vector<TakenBackup> changed;
  const std::optional<WithLeader> with_leader = IfLeader(observed);
  if (!with_leader || !with_leader->leader().backup.listed ||
      !with_leader->leader().backup.error.empty()) {
    return changed;
  }
  for (TakenBackup backup : observed.taken_backups) {
    const bool expired = HasExpired(backup, with_leader->leader().backup);
    if (std::exchange(backup.expired, expired) != expired) changed.push_back(std::move(backup));
  }
  return changed;
}

std::optional<std::string> WhyNoSnapshot(const Observed& observed) {
  if (observed.cluster.spec.paused) return "the cluster is paused";
  const std::optional<WithLeader> with_leader = IfLeader(observed);
  if (!with_leader || !with_leader->state().bootstrapped) return "the cluster has no leader";
  if (!with_leader->leader().backup.configured) return kNotRestarted;
  return std::nullopt;
}

}  // namespace quorate::plan
