#include "operator/reconcile/archivist.h"

#include <mutex>

#include "member/common/client/methods.h"
#include "operator/model/request_json.h"
#include "operator/plan/recovery/quorum_loss.h"
#include "operator/plan/recovery/seed_copy.h"
#include "operator/plan/status/recovery_status.h"
#include "operator/reconcile/fields.h"
#include "operator/reconcile/requests.h"
#include "operator/reconcile/sources.h"

namespace quorate::reconcile {
namespace {

// A member takes up to 20 seconds to give up on a store or an etcd.
constexpr Duration kFarCallDeadline = std::chrono::seconds(25);
// A decision may need two listings.
constexpr Duration kListingLifetime = 2 * kFarCallDeadline;
constexpr Duration kProbeInterval = std::chrono::seconds(5);
// A change of leader fails one call, and is no reason to give a backup up.
constexpr int kMostSnapshotFailures = 3;

admin::v1::SurvivorSource ReachSurvivor(const View& view, const model::ConfigMember& survivor) {
  const model::Addresses addresses(view.observed.cluster, *view.observed.state);
  admin::v1::SurvivorSource source;
  source.set_address(view.pod_addresses.at(survivor.name));
  source.set_port(model::kAdminPort);
  source.set_name(addresses.MemberHost(survivor.name));
  source.set_incarnation(Raw(survivor.incarnation));
  return source;
}

// Unknown is what a member says when it has too many calls.
bool MayPass(const absl::Status& error) {
  return absl::IsUnavailable(error) || absl::IsDeadlineExceeded(error) ||
         absl::IsCancelled(error) || absl::IsUnknown(error);
}

}  // namespace

struct Archivist::Probe {
  void Finish(const absl::StatusOr<admin::v1::ProbeEtcdResponse>& response) {
    const std::lock_guard lock(mutex);
    under_way = false;
    answer = response.ok() ? model::SourceProbe{.revision = response->revision()}
                           : model::SourceProbe{.error = std::string(Message(response.status()))};
  }

  std::mutex mutex;
  bool under_way = false;
  std::optional<Instant> asked_at;
  model::SourceProbe answer;
};

Archivist::Archivist(Members& members, Store& store, const Clock& clock)
    : members_(members), store_(store), clock_(clock), probe_(std::make_shared<Probe>()) {}

void Archivist::Recall(model::Observed& observed) const {
  observed.archives.clear();
  for (const auto& [location, listing] : listings_) {
    if (clock_.Now() - listing.at < kListingLifetime)
      observed.archives[location] = listing.clusters;
  }
  observed.point_check = point_check_;
  const std::lock_guard lock(probe_->mutex);
  observed.source = probe_->answer;
}

absl::Status Archivist::List(const model::ListArchive& step) {
  QUORATE_ASSIGN_OR_RETURN(const admin::v1::Location location, ResolveLocation(step.s3, store_));
  QUORATE_ASSIGN_OR_RETURN(
      const admin::v1::ListArchiveResponse response,
      members_.Call(step.member, client::kListArchive, location, kFarCallDeadline));
  Listing& listing = listings_[Describe(step.s3)] = {clock_.Now()};
  for (const auto& line : response.lines())
    listing.clusters.push_back(ClusterId{line.cluster_id()});
  return absl::OkStatus();
}

absl::Status Archivist::FindPoint(const model::FindPoint& step) {
  const absl::StatusOr<admin::v1::ArchiveSource> source = ResolveArchive(step.archive, store_);
  absl::Status found = source.status();
  if (source.ok()) {
    found = members_.Call(step.member, client::kFindPoint, *source, kFarCallDeadline).status();
  }
  // A member of version 0.1 lacks the call, and refuses a missing point when it is told to copy.
  if (absl::IsUnimplemented(found)) found = absl::OkStatus();
  point_check_ = {.request = step.request,
                  .error = std::string(Message(found)),
                  .refused = !found.ok() && source.ok() && !MayPass(found)};
  return point_check_.refused ? absl::OkStatus() : found;
}

absl::Status Archivist::SetReadOnly(const model::SetReadOnly& step) {
  admin::v1::SetReadOnlyRequest request;
  request.set_cluster_id(Raw(step.cluster_id));
  request.set_reason(step.reason);
  return members_.Call(step.leader, client::kSetReadOnly, request).status();
}

absl::Status Archivist::Fence(const model::Fence& step) {
  admin::v1::FenceRequest request;
  request.set_cluster_id(Raw(step.cluster_id));
  request.set_reason("the operator retired it for a recovery or a restore");
  return members_.Call(step.member, client::kFence, request).status();
}

absl::Status Archivist::RestoreSeed(const View& view, const model::RestoreSeed& step,
                                    const std::function<absl::Status()>& save) {
  absl::StatusOr<admin::v1::RefoundRequest> resolved = ResolveSources(step, store_);
  if (!resolved.ok() && step.require_archive) {
    return {resolved.status().code(),
            fmt::format("{}{}", Message(resolved.status()),
                        plan::WithoutArchiveAdvice(view.observed.cluster, step.state))};
  }
  QUORATE_ASSIGN_OR_RETURN(admin::v1::RefoundRequest request, std::move(resolved));
  *request.mutable_found() = FoundingRequest(view, step.seed_member);
  request.mutable_found()->set_cluster_id(Raw(step.cluster_id));
  if (step.survivor) *request.mutable_survivor() = ReachSurvivor(view, *step.survivor);
  QUORATE_RETURN_IF_ERROR(save());
  return members_.Call(step.seed_member.name, client::kRefound, request).status();
}

void Archivist::ServeBackups(const View& view) {
  const model::Observed& observed = view.observed;
  std::optional<std::string> obstacle = plan::WhyNoSnapshot(observed);
  for (const model::BackupRequest& backup : observed.backups) {
    const Json& resource = *view.snapshot.Find(kBackup, backup.name);
    Json status;
    if (!observed.cluster.spec.backup) {
      status = model::WritePhase(
          "Failed", "Refused", "the cluster has no spec.backup; set it, and create another backup",
          resource, observed.now);
    } else if (obstacle) {
      status = model::WritePhase("Pending", "Pending", *obstacle, resource, observed.now);
    } else {
      status = TakeSnapshot(plan::IfLeader(observed).value(), resource);
      obstacle = backup.name + " goes first";
    }
    ShowAttached(kBackup, resource, status, store_);
  }
  for (const model::TakenBackup& backup : plan::ChangedBackups(observed)) {
    const Json& resource = *view.snapshot.Find(kBackup, backup.name);
    Json status = At(resource, "/status");
    status.update(model::WriteBackupPhase(backup, resource, observed.now));
    ShowAttached(kBackup, resource, status, store_);
  }
}

Json Archivist::TakeSnapshot(const plan::WithLeader& cluster, const Json& resource) {
  const model::Observed& observed = cluster.observed();
  admin::v1::TakeSnapshotRequest request;
  request.set_request_id(kube::UidOf(resource));
  if (std::exchange(snapshot_request_, request.request_id()) != request.request_id()) {
    snapshot_failures_ = 0;
  }
  const auto response = members_.Call(cluster.leader_name(), client::kTakeSnapshot, request);
  if (response.ok() && response->has_snapshot()) {
    return model::WriteBackupStatus(model::ReadArchivedSnapshot(response->snapshot()),
                                    cluster.state().cluster_id, resource, observed.now);
  }
  if (!response.ok() && ++snapshot_failures_ >= kMostSnapshotFailures) {
    return model::WritePhase("Failed", "Failed", std::string(Message(response.status())), resource,
                             observed.now);
  }
  const std::string& trouble = cluster.leader().backup.error;
  return model::WritePhase("Running", "Running",
                           trouble.empty() ? "the leader is writing the snapshot" : trouble,
                           resource, observed.now);
}

void Archivist::ProbeSource(const View& view) {
  const model::Observed& observed = view.observed;
  const std::optional<plan::WithLeader> cluster = plan::IfLeader(observed);
  if (!cluster || !plan::WatchesSource(*cluster)) return;
  {
    const std::lock_guard lock(probe_->mutex);
    const Instant now = clock_.Now();
    if (probe_->under_way || (probe_->asked_at && now - *probe_->asked_at < kProbeInterval)) return;
    probe_->under_way = true;
    probe_->asked_at = now;
  }
  const auto source = ResolveEtcd(*observed.cluster.spec.bootstrap.etcd, store_);
  if (!source.ok()) return probe_->Finish(source.status());
  const auto connection = members_.ConnectionTo(cluster->leader_name());
  if (!connection.ok()) return probe_->Finish(connection.status());
  (*connection)
      ->Start(client::kProbeEtcd, *source, kFarCallDeadline,
              [probe = probe_](const auto& response) { probe->Finish(response); });
}

}  // namespace quorate::reconcile
