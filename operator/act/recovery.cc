#include "operator/act/recovery.h"

#include <mutex>

#include "member/common/client/methods.h"
#include "operator/act/membership.h"
#include "operator/observe/sources.h"
#include "operator/plan/recovery/quorum_loss.h"

namespace quorate::act {
namespace {

admin::v1::SurvivorSource SurvivorSourceOf(const observe::View& view,
                                           const model::ConfigMember& survivor) {
  const model::Addresses addresses(view.observed.cluster, *view.observed.state);
  admin::v1::SurvivorSource source;
  source.set_address(view.pod_addresses.at(survivor.name));
  source.set_port(model::kAdminPort);
  source.set_name(addresses.MemberHost(survivor.name));
  source.set_incarnation(Raw(survivor.incarnation));
  return source;
}

// A member returns Unknown when it has too many calls.
bool IsTransient(const absl::Status& error) {
  return absl::IsUnavailable(error) || absl::IsDeadlineExceeded(error) ||
         absl::IsCancelled(error) || absl::IsUnknown(error);
}

}  // namespace

absl::Status RecoveryCalls::List(const model::ListArchive& step) {
  QUORATE_ASSIGN_OR_RETURN(const admin::v1::Location location,
                           observe::ResolveLocation(step.storage, client_));
  QUORATE_ASSIGN_OR_RETURN(
      const admin::v1::ListArchiveResponse response,
      members_.Call(step.member, client::kListArchive, location, observe::kSourceCallDeadline));
  std::vector<ClusterId> clusters;
  for (const auto& timeline : response.lines())
    clusters.push_back(ClusterId{timeline.cluster_id()});
  results_.RecordListing(step.storage, std::move(clusters));
  return absl::OkStatus();
}

absl::Status RecoveryCalls::FindPoint(const model::FindPoint& step) {
  const absl::StatusOr<admin::v1::ArchiveSource> source =
      observe::ResolveArchive(step.archive, client_);
  absl::Status found = source.status();
  if (source.ok()) {
    found = members_.Call(step.member, client::kFindPoint, *source, observe::kSourceCallDeadline)
                .status();
  }
  // A member of version 0.1 lacks the call, and rejects a missing point later, when it is told to
  // copy.
  if (absl::IsUnimplemented(found)) found = absl::OkStatus();
  const model::PointCheck check{.request = step.request,
                                .error = std::string(Message(found)),
                                .refused = !found.ok() && source.ok() && !IsTransient(found)};
  results_.RecordPointCheck(check);
  return check.refused ? absl::OkStatus() : found;
}

absl::Status RecoveryCalls::SetReadOnly(const model::SetReadOnly& step) {
  admin::v1::SetReadOnlyRequest request;
  request.set_cluster_id(Raw(step.cluster_id));
  request.set_reason(step.reason);
  return members_.Call(step.leader, client::kSetReadOnly, request).status();
}

absl::Status RecoveryCalls::StartLeases(const model::StartLeases& step) {
  return members_.Call(step.leader, client::kStartLeases, admin::v1::StartLeasesRequest()).status();
}

absl::Status RecoveryCalls::Fence(const model::Fence& step) {
  admin::v1::FenceRequest request;
  request.set_cluster_id(Raw(step.cluster_id));
  request.set_reason("the operator retired it for a recovery or a restore");
  return members_.Call(step.member, client::kFence, request).status();
}

absl::Status RecoveryCalls::RestoreSeed(const observe::View& view, const model::RestoreSeed& step,
                                        const std::function<absl::Status()>& save) {
  absl::StatusOr<admin::v1::RefoundRequest> resolved = observe::ResolveSources(step, client_);
  if (!resolved.ok() && step.require_archive) {
    return {resolved.status().code(),
            fmt::format("{}{}", Message(resolved.status()),
                        plan::WithoutArchiveAdvice(view.observed.cluster, step.state))};
  }
  QUORATE_ASSIGN_OR_RETURN(admin::v1::RefoundRequest request, std::move(resolved));
  *request.mutable_found() = BootstrapRequest(view, step.seed_member);
  request.mutable_found()->set_cluster_id(Raw(step.cluster_id));
  request.mutable_found()->set_hold_leases(step.source.etcd.has_value());
  if (step.survivor) *request.mutable_survivor() = SurvivorSourceOf(view, *step.survivor);
  QUORATE_RETURN_IF_ERROR(save());
  return members_.Call(step.seed_member.name, client::kRefound, request).status();
}

}  // namespace quorate::act
