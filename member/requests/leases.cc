#include "member/requests/leases.h"

#include <algorithm>

#include "member/common/base/errors.h"
#include "member/replica/replica.h"
#include "member/requests/requests.h"

namespace quorate::requests {
namespace {

namespace pb = etcdserverpb;
using LeaseAnswer = api::PeerMessage::LeaseAnswer;
using store::Principal;

// A shorter lease could expire during an election, while no leader can renew it.
int64_t MinTtl(const replica::Options& options) {
  return std::chrono::ceil<std::chrono::seconds>(options.election_timeout * 3 / 2).count();
}

template <typename Response>
Response AtRevision(int64_t revision) {
  Response response;
  response.mutable_header()->set_revision(revision);
  return response;
}

template <typename Response>
Response Current(const replica::Replica& replica) {
  return AtRevision<Response>(replica.store().history().revision());
}

}  // namespace

void GrantLease(replica::Replica& replica, api::Caller caller, pb::LeaseGrantRequest request,
                Reply<pb::LeaseGrantResponse> reply) {
  if (request.ttl() > store::Leases::kMaxTtl) return reply(errors::LeaseTtlTooLarge());
  request.set_ttl(std::max(request.ttl(), MinTtl(replica.options())));
  while (request.id() == 0) {
    request.set_id(static_cast<int64_t>(replica.environment().random.Next() / 2));
  }
  api::Command command;
  *command.mutable_lease_grant() = request;
  Write(replica, std::move(caller), std::move(command),
        Then<api::Result>(std::move(reply), [request](const api::Result& result) {
          auto response = AtRevision<pb::LeaseGrantResponse>(result.revision());
          response.set_id(request.id());
          response.set_ttl(request.ttl());
          return response;
        }));
}

void RevokeLease(replica::Replica& replica, api::Caller caller, pb::LeaseRevokeRequest request,
                 Reply<pb::LeaseRevokeResponse> reply) {
  api::Command command;
  *command.mutable_lease_revoke() = std::move(request);
  Write(replica, std::move(caller), std::move(command),
        Then<api::Result>(std::move(reply), [](const api::Result& result) {
          return AtRevision<pb::LeaseRevokeResponse>(result.revision());
        }));
}

void KeepLeaseAlive(replica::Replica& replica, api::Caller caller,
                    pb::LeaseKeepAliveRequest request, Reply<pb::LeaseKeepAliveResponse> reply) {
  const int64_t id = request.id();
  const auto read = IsExpensiveToAuthorize(replica, caller) ? ReadWhenAdmitted : Read;
  read(
      replica, std::move(caller), Consistency::kSerializable,
      [&replica, id, reply = std::move(reply)](const absl::StatusOr<Principal>& principal) mutable {
        if (!principal.ok()) return reply(principal.status());
        if (!principal->MayWriteLease(id)) return reply(errors::PermissionDenied());
        replica.QueryLease(
            id, /*renew=*/true,
            Then<LeaseAnswer>(std::move(reply), [&replica, id](const LeaseAnswer& lease) {
              auto response = Current<pb::LeaseKeepAliveResponse>(replica);
              response.set_id(id);
              response.set_ttl(lease.granted_ttl());
              return response;
            }));
      });
}

void LeaseTimeToLive(replica::Replica& replica, api::Caller caller,
                     pb::LeaseTimeToLiveRequest request, Reply<pb::LeaseTimeToLiveResponse> reply) {
  ReadWhenAdmitted(replica, std::move(caller), Consistency::kLinearizable,
                   [&replica, request = std::move(request),
                    reply = std::move(reply)](const absl::StatusOr<Principal>& principal) mutable {
                     if (!principal.ok()) return reply(principal.status());
                     auto response = Current<pb::LeaseTimeToLiveResponse>(replica);
                     response.set_id(request.id());
                     if (request.keys()) {
                       if (!principal->MayReadLease(request.id()))
                         return reply(errors::PermissionDenied());
                       for (const auto& key : replica.store().history().KeysOf(request.id()))
                         response.add_keys(key);
                     }
                     replica.QueryLease(
                         request.id(), /*renew=*/false,
                         Then<LeaseAnswer>(std::move(reply), [response = std::move(response)](
                                                                 const LeaseAnswer& lease) mutable {
                           const bool exists = lease.granted_ttl() > 0;
                           response.set_grantedttl(lease.granted_ttl());
                           response.set_ttl(exists ? lease.remaining_ttl() : -1);
                           if (!exists) response.clear_keys();
                           return std::move(response);
                         }));
                   });
}

void ListLeases(replica::Replica& replica, api::Caller caller, pb::LeaseLeasesRequest /*request*/,
                Reply<pb::LeaseLeasesResponse> reply) {
  const auto list =
      [&replica](const Principal& principal) -> absl::StatusOr<pb::LeaseLeasesResponse> {
    auto response = Current<pb::LeaseLeasesResponse>(replica);
    for (const auto& [id, lease] : replica.store().leases().all()) {
      if (!principal.MayReadLease(id)) return errors::PermissionDenied();
      response.add_leases()->set_id(id);
    }
    return response;
  };
  ReadWhenAdmitted(replica, std::move(caller), Consistency::kLinearizable,
                   Then<Principal>(std::move(reply), list));
}

}  // namespace quorate::requests
