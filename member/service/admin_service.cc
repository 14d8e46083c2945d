#include "member/service/admin_service.h"

#include "member/common/base/errors.h"
#include "member/replica/replica.h"
#include "member/service/for_root.h"
#include "member/service/peer_urls.h"
#include "member/store/read_only.h"

namespace quorate::service {
namespace {

namespace wire = admin::v1;

// Adds a method that this member serves locally, in any state. Without a replica there are no
// users, so only callers on the admin listener are allowed.
template <typename Request, typename Response, typename Handler>
void AddLocal(rpc::Router& router, host::Host& host, std::string_view method, Handler handler) {
  router.Unary<Request, Response>(
      AdminPath(method),
      [&host, handler](api::Caller caller, Request request, Reply<Response> reply) {
        if (caller.trusted()) return reply(handler(request));
        const absl::StatusOr<replica::Replica*> replica = host.replica();
        if (!replica.ok()) return reply(replica.status());
        HandleIfRoot(**replica, std::move(caller), std::move(request), std::move(reply),
                     [handler](replica::Replica&, const Request& allowed, Reply<Response> respond) {
                       respond(handler(allowed));
                     });
      });
}

template <typename Response>
absl::StatusOr<Response> EmptyOrError(const absl::Status& status) {
  if (!status.ok()) return status;
  return Response();
}

absl::Status CheckSetReadOnly(const host::Host& host, const replica::Replica& replica,
                              const api::Caller& caller, const wire::SetReadOnlyRequest& request) {
  constexpr size_t kMaxReasonBytes = 1024;
  QUORATE_RETURN_IF_ERROR(RequireAdminListener(caller));
  if (ClusterId{request.cluster_id()} != host.cluster_id()) {
    return absl::FailedPreconditionError(
        fmt::format("the call is for cluster {:x}, but this member is in cluster {:x}",
                    request.cluster_id(), Raw(host.cluster_id())));
  }
  if (request.reason().size() > kMaxReasonBytes) {
    return absl::InvalidArgumentError(
        fmt::format("the reason is too long; write at most {} bytes", kMaxReasonBytes));
  }
  if (replica.store().format() >= store::kReadOnlyFormat) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the cluster cannot be made read-only until all its members run Quorate 0.2 or later");
}

void SetReadOnly(host::Host& host, api::Caller caller, const wire::SetReadOnlyRequest& request,
                 Reply<wire::SetReadOnlyResponse> reply) {
  const absl::StatusOr<replica::Replica*> replica = host.replica();
  if (!replica.ok()) return reply(replica.status());
  const absl::Status allowed = CheckSetReadOnly(host, **replica, caller, request);
  if (!allowed.ok()) return reply(allowed);
  api::Command command;
  command.set_set_read_only(request.reason());
  *command.mutable_caller() = std::move(caller);
  (*replica)->Propose(std::move(command), Then<api::Result>(std::move(reply), [](const auto&) {
                        return wire::SetReadOnlyResponse();
                      }));
}

void StartLeases(host::Host& host, api::Caller caller, Reply<wire::StartLeasesResponse> reply) {
  if (const absl::Status allowed = RequireAdminListener(caller); !allowed.ok())
    return reply(allowed);
  const absl::StatusOr<replica::Replica*> replica = host.replica();
  if (!replica.ok()) return reply(replica.status());
  api::Command command;
  command.mutable_lease_decisions()->set_hold_imported(false);
  *command.mutable_caller() = std::move(caller);
  (*replica)->Propose(std::move(command), Then<api::Result>(std::move(reply), [](const auto&) {
                        return wire::StartLeasesResponse();
                      }));
}

}  // namespace

absl::Status RequireAdminListener(const api::Caller& caller) {
  if (caller.trusted()) return absl::OkStatus();
  return absl::PermissionDeniedError("this call is taken only on --listen-admin-urls");
}

void AddAdminService(rpc::Router& router, host::Host& host,
                     std::function<absl::Status(const wire::HintAddressesRequest&)> hint) {
  AddLocal<wire::InspectRequest, wire::InspectResponse>(
      router, host, "Inspect", [&host](const auto&) { return host.Inspect(); });
  AddLocal<wire::FoundRequest, wire::FoundResponse>(
      router, host, "Found", [&host](const wire::FoundRequest& request) {
        return EmptyOrError<wire::FoundResponse>(HasValidPeerUrls(request.member())
                                                     ? host.BootstrapSeed(request)
                                                     : errors::InvalidMemberUrls());
      });
  AddLocal<wire::JoinRequest, wire::JoinResponse>(
      router, host, "Join", [&host](const auto& request) {
        return EmptyOrError<wire::JoinResponse>(host.Join(request));
      });
  AddLocal<wire::HintAddressesRequest, wire::HintAddressesResponse>(
      router, host, "HintAddresses", [hint = std::move(hint)](const auto& request) {
        return EmptyOrError<wire::HintAddressesResponse>(hint(request));
      });
  router.Unary<wire::StartLeasesRequest, wire::StartLeasesResponse>(
      AdminPath("StartLeases"),
      [&host](api::Caller caller, const auto& /*request*/, Reply<wire::StartLeasesResponse> reply) {
        StartLeases(host, std::move(caller), std::move(reply));
      });
  router.Unary<wire::SetReadOnlyRequest, wire::SetReadOnlyResponse>(
      AdminPath("SetReadOnly"), [&host](api::Caller caller, const wire::SetReadOnlyRequest& request,
                                        Reply<wire::SetReadOnlyResponse> reply) {
        SetReadOnly(host, std::move(caller), request, std::move(reply));
      });

  router.Unary<api::MembershipChange, api::ChangeOutcome>(
      AdminPath("ChangeMembership"),
      [&host](api::Caller caller, api::MembershipChange change, Reply<api::ChangeOutcome> reply) {
        const absl::StatusOr<replica::Replica*> replica = host.replica();
        if (!replica.ok()) return reply(replica.status());
        if (!HasValidPeerUrls(change)) return reply(errors::InvalidMemberUrls());
        (*replica)->ChangeMembership(std::move(caller), std::move(change), std::move(reply));
      });
}

}  // namespace quorate::service
