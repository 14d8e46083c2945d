#include "operator/plan/recovery_status.h"

#include <fmt/format.h>

#include "operator/plan/copying.h"
#include "operator/plan/quorum_loss.h"
#include "operator/plan/requests.h"

namespace quorate::plan {
namespace {

constexpr std::chrono::minutes kMostBehind(1);

constexpr char kNotRestarted[] = "the leader has not been restarted with spec.backup yet";

Condition BackupsCurrent(const Observed& observed) {
  constexpr char kType[] = "BackupsCurrent";
  if (!observed.state->founded) {
    return {kType, "False", "Creating", "the cluster has not been founded yet"};
  }
  const Report* leader = Leader(observed);
  if (leader == nullptr) return {kType, "Unknown", "NoLeader", "there is no leader to ask"};
  const BackupReport& backup = leader->backup;
  if (!backup.configured) return {kType, "False", "NotStarted", kNotRestarted};

  const bool begun = Raw(backup.shipped.index) != 0;
  if (begun && backup.behind <= kMostBehind) {
    if (!backup.error.empty()) {
      return {kType, "True", "StoreFailing",
              "the archive is still less than a minute behind, but " + backup.error};
    }
    return {kType, "True", "Current",
            backup.windows.size() > 1
                ? "the archive is up to date, but has a gap; see status.backup.windows"
                : "the archive is up to date"};
  }
  if (!backup.error.empty()) return {kType, "False", "StoreFailing", backup.error};
  if (!begun) return {kType, "False", "FirstSnapshot", "the first snapshot is being taken"};
  return {kType, "False", "Behind",
          "the archive is more than a minute behind, and catching up; if this lasts, the store "
          "takes data more slowly than clients write it"};
}

Condition SourceUnchanged(const Observed& observed) {
  constexpr char kType[] = "SourceUnchanged";
  const int64_t copied = observed.state->origin->point.revision;
  if (observed.state->source_moved_to != 0) {
    return {kType, "False", "SourceChanged",
            fmt::format("the source was copied at revision {}, and was later seen at {}. This "
                        "cluster lacks those writes: stop the source's clients, and import "
                        "again into a new cluster",
                        copied, observed.state->source_moved_to)};
  }
  if (observed.source.revision == copied) {
    return {kType, "True", "Unchanged",
            fmt::format("the source is still at revision {}, at which it was copied", copied)};
  }
  if (observed.source.error.empty()) {
    return {kType, "Unknown", "Asking", "the source has not confirmed the copied revision yet"};
  }
  return {kType, "Unknown", "SourceUnreachable",
          fmt::format("{}; once the source is shut down, remove spec.bootstrap",
                      observed.source.error)};
}

}  // namespace

void ShowRecovery(const Observed& observed, Status& status) {
  const State& state = *observed.state;
  status.origin = state.origin;
  status.quorum_loss = AssessQuorumLoss(observed);
  for (const auto& [name, claim] : observed.aside.claims) {
    if (claim.retired && claim.kept.empty() && !claim.terminating) {
      status.retired_claims.push_back(name);
    }
  }
  const bool regrowing = state.operation && status.phase != "QuorumLost" &&
                         status.phase != "Hibernated" &&
                         (state.operation->kind == OperationKind::kRecoverQuorum ||
                          state.operation->kind == OperationKind::kRestore);
  if ((state.recovery || regrowing) && !observed.cluster.deleting) status.phase = "Recovering";

  if (observed.cluster.spec.backup) {
    const Report* leader = Leader(observed);
    status.backup = leader != nullptr ? leader->backup : BackupReport();
    status.conditions.push_back(BackupsCurrent(observed));
  }
  if (observed.cluster.spec.bootstrap.etcd &&
      (WatchesSource(observed) || state.source_moved_to != 0)) {
    status.conditions.push_back(SourceUnchanged(observed));
  }
}

std::optional<Operation> OperationToShow(const State& state) {
  if (!state.recovery) return state.operation;
  const bool restoring = Running(state, RequestType::kRestore) != nullptr;
  return Operation{.kind = restoring ? OperationKind::kRestore : OperationKind::kRecoverQuorum,
                   .reason = state.recovery->reason,
                   .started_at = state.recovery->started_at};
}

std::optional<std::string> WhyNoSnapshot(const Observed& observed) {
  if (observed.cluster.spec.paused) return "the cluster is paused";
  const Report* leader = observed.state ? Leader(observed) : nullptr;
  if (leader == nullptr || !observed.state->founded) return "the cluster has no leader";
  if (!leader->backup.configured) return kNotRestarted;
  return std::nullopt;
}

}  // namespace quorate::plan
