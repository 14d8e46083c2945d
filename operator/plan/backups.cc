#include "operator/plan/backups.h"

#include "operator/plan/queries/cluster.h"
#include "operator/plan/status/recovery_status.h"

namespace quorate::plan {
namespace {

void RefuseBackups(const Observed& observed, ServeBackups& work) {
  for (const BackupRequest& backup : observed.backups) {
    work.phases.push_back({backup.name, "Failed", "Refused",
                           "the cluster has no spec.backup; set it, and create another backup"});
  }
}

// The leader takes one snapshot at a time, for the oldest QuorateBackup.
void QueueBackups(const Observed& observed, ServeBackups& work) {
  std::optional<std::string> obstacle = WhyNoSnapshot(observed);
  for (const BackupRequest& backup : observed.backups) {
    if (obstacle) {
      work.phases.push_back({backup.name, "Pending", "Pending", *obstacle});
      continue;
    }
    const WithLeader cluster = IfLeader(observed).value();
    const std::string& error = cluster.leader().backup.error;
    work.snapshot = {backup, cluster.leader_name(),
                     error.empty() ? "the leader is writing the snapshot" : error};
    obstacle = backup.name + " goes first";
  }
}

}  // namespace

Step WithBackups(const Observed& observed, Step step) {
  if (IsAct(step)) return step;
  ServeBackups work{.expiry_changes = ChangedBackups(observed)};
  if (observed.backups.empty() && work.expiry_changes.empty()) return step;
  observed.cluster.spec.backup ? QueueBackups(observed, work) : RefuseBackups(observed, work);
  if (const auto* wait = std::get_if<Wait>(&step)) work.wait = *wait;
  return work;
}

Step WithoutBackups(const ServeBackups& step) {
  if (step.wait) return *step.wait;
  return Settled{};
}

}  // namespace quorate::plan
