// Identifying the caller, and bringing the store up to date for a read.
#include "member/replica/replica.h"
#include "member/replica/source.h"
#include "member/requests/requests.h"

namespace quorate::requests {

bool IsExpensiveToAuthorize(const replica::Replica& replica, const api::Caller& caller) {
  const absl::StatusOr<store::Principal> principal = replica.store().auth().Identify(caller);
  return principal.ok() && principal->HasManyRanges();
}

absl::StatusOr<store::Principal> Identify(replica::Replica& replica, const api::Caller& caller) {
  absl::StatusOr<store::Principal> principal = replica.store().auth().Identify(caller);
  if (principal.ok()) replica.OnTokenUse(caller);
  return principal;
}

bool MustCatchUp(const replica::Replica& replica, const api::Caller& caller,
                 Consistency consistency) {
  return consistency == Consistency::kLinearizable ||
         caller.token().index() > replica.store().applied().index() ||
         caller.claims().auth_revision() > replica.store().auth().revision();
}

void ReadIndexWithSource(replica::Replica& replica, Done done) {
  replica.ReadIndex([&replica, done = std::move(done)](const absl::Status& status) mutable {
    if (!status.ok() || !replica.store().following().standby()) return done(status);
    replica::Source* source = replica.environment().source;
    if (source == nullptr) return done(store::StandbyRefusal());
    source->CatchUp(std::move(done));
  });
}

replica::Source* LiveSource(const replica::Replica& replica) {
  replica::Source* source = replica.environment().source;
  return source != nullptr && source->takes_requests() ? source : nullptr;
}

void Read(replica::Replica& replica, api::Caller caller, Consistency consistency,
          Reply<store::Principal> reply) {
  if (!MustCatchUp(replica, caller, consistency)) return reply(Identify(replica, caller));
  replica.ReadIndex([&replica, caller = std::move(caller),
                     reply = std::move(reply)](const absl::Status& status) mutable {
    if (!status.ok()) return reply(status);
    reply(Identify(replica, caller));
  });
}

void ReadWhenAdmitted(replica::Replica& replica, api::Caller caller, Consistency consistency,
                      Reply<store::Principal> reply) {
  Done identify = [&replica, caller,
                   reply = std::move(reply)](const absl::Status& admission) mutable {
    if (!admission.ok()) return reply(admission);
    reply(Identify(replica, caller));
  };
  const auto user = replica.admission_queue().UserOf(caller);
  Read(replica, std::move(caller), consistency,
       [&replica, user, identify = std::move(identify)](const auto& principal) mutable {
         if (!principal.ok()) return identify(principal.status());
         replica.admission_queue().Add(user, 0, std::move(identify));
       });
}

void RequireRoot(replica::Replica& replica, api::Caller caller, Done done) {
  Read(replica, std::move(caller), Consistency::kSerializable,
       [done = std::move(done)](const absl::StatusOr<store::Principal>& principal) mutable {
         done(principal.ok() ? principal->RequireRoot() : principal.status());
       });
}

}  // namespace quorate::requests
