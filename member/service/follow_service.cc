#include "member/service/follow_service.h"

#include "member/follow/paths.h"
#include "member/replica/replica.h"
#include "member/requests/requests.h"
#include "member/service/etcd_methods.h"

namespace quorate::service {
namespace {

using admin::v1::DemoteRequest;
using admin::v1::DemoteResponse;
using admin::v1::FollowState;
using admin::v1::FollowStatus;

// Calls `done` as soon as the command is applied, which only root's is.
void ProposeFollow(const host::Host& host, api::Caller caller, api::FollowCommand step, Done done) {
  const absl::StatusOr<replica::Replica*> replica = RunningVoter(host);
  if (!replica.ok()) return done(replica.status());
  if ((*replica)->store().format() < store::kFollowFormat) {
    return done(
        absl::FailedPreconditionError("following needs all members to run Quorate 0.2 or later"));
  }
  api::Command command;
  *command.mutable_follow() = std::move(step);
  requests::Write(**replica, std::move(caller), std::move(command),
                  [done = std::move(done)](const absl::StatusOr<api::Result>& result) mutable {
                    done(result.status());
                  });
}

Done ThenStatus(const follow::Standby& standby, Reply<FollowStatus> reply) {
  return [&standby, reply = std::move(reply)](const absl::Status& status) mutable {
    if (!status.ok()) return reply(status);
    std::optional<FollowStatus> own = standby.Status();
    if (!own) return reply(errors::Stopped());
    reply(*std::move(own));
  };
}

// A demoted cluster changes nothing by itself, so this is its state as of the demotion.
absl::StatusOr<DemoteResponse> LastState(const host::Host& host) {
  QUORATE_ASSIGN_OR_RETURN(const replica::Replica* replica, host.replica());
  DemoteResponse response;
  response.set_revision(replica->store().history().revision());
  response.set_compact_revision(replica->store().history().compacted());
  for (const auto& [id, lease] : replica->store().leases().all())
    (*response.mutable_leases())[id] = lease.ttl();
  return response;
}

}  // namespace

void AddFollowService(rpc::Router& router, host::Host& host, const follow::Standby& standby) {
  router.Unary<admin::v1::FollowStatusRequest, FollowStatus>(
      follow::kStatusPath,
      [&host, &standby](api::Caller caller, const auto& /*request*/, Reply<FollowStatus> reply) {
        const absl::StatusOr<replica::Replica*> replica = RunningVoter(host);
        if (!replica.ok()) return reply(replica.status());
        requests::Read(**replica, std::move(caller), requests::Consistency::kLinearizable,
                       [done = ThenStatus(standby, std::move(reply))](
                           const absl::StatusOr<store::Principal>& principal) mutable {
                         done(principal.ok() ? principal->RequireRoot() : principal.status());
                       });
      });
  router.Unary<admin::v1::PromoteRequest, FollowStatus>(
      follow::kPromotePath, [&host, &standby](api::Caller caller, admin::v1::PromoteRequest request,
                                              Reply<FollowStatus> reply) {
        if (request.id() == 0) return reply(absl::InvalidArgumentError("a promotion needs an id"));
        api::FollowCommand step;
        *step.mutable_request() = std::move(request);
        ProposeFollow(host, std::move(caller), std::move(step),
                      ThenStatus(standby, std::move(reply)));
      });
  router.Unary<DemoteRequest, DemoteResponse>(
      follow::kDemotePath,
      [&host](api::Caller caller, DemoteRequest request, Reply<DemoteResponse> reply) {
        if (request.standby_id() == 0)
          return reply(absl::InvalidArgumentError("a demotion needs the standby's id"));
        api::FollowCommand step;
        *step.mutable_demote() = std::move(request);
        ProposeFollow(host, std::move(caller), std::move(step),
                      [&host, reply = std::move(reply)](const absl::Status& status) mutable {
                        reply(status.ok() ? LastState(host) : status);
                      });
      });
}

void ReportFollowing(const follow::Standby& standby, metrics::Page& page) {
  const std::optional<FollowStatus> status = standby.Status();
  if (!status) return;
  const FollowState& state = status->state();
  page.Gauge("quorate_follow_standby", "Whether the cluster is a standby.",
             state.phase() != FollowState::PRIMARY || status->awaits_copy());
  page.Gauge("quorate_follow_lag_seconds",
             "The standby has everything that its source had this long ago.",
             static_cast<double>(state.report().lag_ms()) / 1000);
  page.Gauge("quorate_follow_failing", "Whether following has an error, or the histories differ.",
             !state.report().error().empty() || !state.diverged().empty());
  page.Gauge("quorate_follow_last_proof_timestamp_seconds",
             "When the standby and its source last had the same hash, since 1970. Zero if never.",
             static_cast<double>(state.report().proven_at_ms()) / 1000);
  page.Gauge("quorate_follow_source_unfenced",
             "Whether the source that the cluster has replaced can take writes.",
             state.report().source_unfenced());
}

}  // namespace quorate::service
