#include "member/service/admin_service.h"

#include "member/base/errors.h"
#include "member/replica/replica.h"
#include "member/replica/requests.h"
#include "member/service/peer_urls.h"

namespace quorate::service {
namespace {

namespace wire = admin::v1;

// Adds a method that this member answers by itself, in any state. Without a replica there are no
// users, so only the admin listener's callers get through.
template <typename Request, typename Response, typename Answer>
void AddLocal(Router& router, replica::Host& host, std::string_view method, Answer answer) {
  router.Unary<Request, Response>(
      AdminPath(method),
      [&host, answer](api::Caller caller, Request request, Reply<Response> reply) {
        if (caller.trusted()) return reply(answer(request));
        const absl::StatusOr<replica::Replica*> replica = host.replica();
        if (!replica.ok()) return reply(replica.status());
        replica::RequireRoot(**replica, std::move(caller),
                             [answer, request = std::move(request),
                              reply = std::move(reply)](const absl::Status& allowed) mutable {
                               if (!allowed.ok()) return reply(allowed);
                               reply(answer(request));
                             });
      });
}

template <typename Response>
absl::StatusOr<Response> EmptyUnless(const absl::Status& status) {
  if (!status.ok()) return status;
  return Response();
}

}  // namespace

void AddAdminService(Router& router, replica::Host& host,
                     std::function<absl::Status(const wire::HintAddressesRequest&)> hint) {
  AddLocal<wire::InspectRequest, wire::InspectResponse>(
      router, host, "Inspect", [&host](const auto&) { return host.Inspect(); });
  AddLocal<wire::FoundRequest, wire::FoundResponse>(
      router, host, "Found", [&host](const wire::FoundRequest& request) {
        return EmptyUnless<wire::FoundResponse>(
            HasValidPeerUrls(request.member()) ? host.Found(request) : errors::InvalidMemberUrls());
      });
  AddLocal<wire::JoinRequest, wire::JoinResponse>(
      router, host, "Join",
      [&host](const auto& request) { return EmptyUnless<wire::JoinResponse>(host.Join(request)); });
  AddLocal<wire::HintAddressesRequest, wire::HintAddressesResponse>(
      router, host, "HintAddresses", [hint = std::move(hint)](const auto& request) {
        return EmptyUnless<wire::HintAddressesResponse>(hint(request));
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
