#include "operator/act/backups.h"

#include <utility>

#include "member/common/client/methods.h"
#include "operator/act/statuses.h"
#include "operator/model/request_json.h"
#include "operator/resources/fields.h"
#include "operator/resources/kinds.h"

namespace quorate::act {
namespace {

using namespace resources;

// A leader change fails one call, and is no reason to fail a backup.
constexpr int kMaxSnapshotFailures = 3;

}  // namespace

void BackupClient::Execute(const model::ServeBackups& step, const observe::View& view) {
  const model::Time now = view.observed.now;
  if (step.snapshot) {
    const Json& resource = *view.objects.Find(kBackup, step.snapshot->backup.name);
    UpdateStatusOf(kBackup, resource, TakeSnapshot(*step.snapshot, resource, view.observed),
                   client_);
  }
  for (const model::BackupPhase& next : step.phases) {
    const Json& resource = *view.objects.Find(kBackup, next.backup);
    UpdateStatusOf(kBackup, resource,
                   model::WritePhase(next.phase, next.reason, next.message, resource, now),
                   client_);
  }
  for (const model::TakenBackup& backup : step.expiry_changes) {
    const Json& resource = *view.objects.Find(kBackup, backup.name);
    Json status = At(resource, "/status");
    status.update(model::WriteBackupPhase(backup, resource, now));
    UpdateStatusOf(kBackup, resource, status, client_);
  }
}

Json BackupClient::TakeSnapshot(const model::TakeSnapshot& snapshot, const Json& resource,
                                const model::Observed& observed) {
  admin::v1::TakeSnapshotRequest request;
  request.set_request_id(snapshot.backup.uid);
  if (std::exchange(request_id_, snapshot.backup.uid) != snapshot.backup.uid) failures_ = 0;
  const auto response = members_.Call(snapshot.leader, client::kTakeSnapshot, request);
  if (response.ok() && response->has_snapshot()) {
    return model::WriteBackupStatus(model::ReadArchivedSnapshot(response->snapshot()),
                                    observed.state->cluster_id, resource, observed.now);
  }
  if (!response.ok() && ++failures_ >= kMaxSnapshotFailures) {
    return model::WritePhase("Failed", "Failed", std::string(Message(response.status())), resource,
                             observed.now);
  }
  return model::WritePhase("Running", "Running", snapshot.progress, resource, observed.now);
}

}  // namespace quorate::act
