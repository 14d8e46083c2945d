#include "member/requests/leases.h"

#include <algorithm>

#include "member/common/base/errors.h"
#include "member/replica/replica.h"
#include "member/replica/source.h"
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

void QueryLease(replica::Replica& replica, int64_t lease, bool renew, Reply<LeaseAnswer> reply) {
  if (replica::Source* source = LiveSource(replica))
    return source->QueryLease(lease, renew, std::move(reply));
  replica.QueryLease(lease, renew, std::move(reply));
}

// Like ReadWhenAdmitted for a linearizable read, but a standby catches up with its source too.
void ReadLatest(replica::Replica& replica, api::Caller caller, Reply<Principal> reply) {
  ReadIndexWithSource(replica, [&replica, caller = std::move(caller),
                                reply = std::move(reply)](const absl::Status& status) mutable {
    if (!status.ok()) return reply(status);
    ReadWhenAdmitted(replica, std::move(caller), Consistency::kSerializable, std::move(reply));
  });
}

// A standby's own leases trail those of its source, which are `listed`.
void ListLeasesOr(std::optional<std::vector<int64_t>> listed, replica::Replica& replica,
                  api::Caller caller, Reply<pb::LeaseLeasesResponse> reply) {
  auto list = [&replica, ids = std::move(listed)](
                  const Principal& principal) mutable -> absl::StatusOr<pb::LeaseLeasesResponse> {
    if (!ids) {
      ids.emplace();
      for (const auto& [id, lease] : replica.store().leases().all()) ids->push_back(id);
    }
    auto response = Current<pb::LeaseLeasesResponse>(replica);
    for (const int64_t id : *ids) {
      if (!principal.MayReadLease(id)) return errors::PermissionDenied();
      response.add_leases()->set_id(id);
    }
    return response;
  };
  ReadLatest(replica, std::move(caller), Then<Principal>(std::move(reply), std::move(list)));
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
        QueryLease(replica, id, /*renew=*/true,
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
  ReadLatest(replica, std::move(caller),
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
               QueryLease(replica, request.id(), /*renew=*/false,
                          Then<LeaseAnswer>(
                              std::move(reply),
                              [response = std::move(response)](const LeaseAnswer& lease) mutable {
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
  replica::Source* source = LiveSource(replica);
  if (source == nullptr)
    return ListLeasesOr(std::nullopt, replica, std::move(caller), std::move(reply));
  Read(replica, caller, Consistency::kSerializable,
       [&replica, source, caller,
        reply = std::move(reply)](const absl::StatusOr<Principal>& principal) mutable {
         if (!principal.ok()) return reply(principal.status());
         source->ListLeases(
             [&replica, caller = std::move(caller), reply = std::move(reply)](auto listed) mutable {
               if (!listed.ok()) return reply(listed.status());
               ListLeasesOr(*std::move(listed), replica, std::move(caller), std::move(reply));
             });
       });
}

}  // namespace quorate::requests
