#include "member/replica/requests.h"

#include <google/protobuf/unknown_field_set.h>

#include <memory>

#include "member/base/errors.h"
#include "member/base/hash.h"
#include "member/base/log.h"
#include "member/replica/credentials.h"
#include "member/replica/replica.h"
#include "member/store/effort.h"
#include "member/store/kv.h"
#include "member/store/validate.h"

namespace quorate::replica {
namespace {

// A larger read fetches its records beside the loop.
constexpr size_t kMaxInlineRecords = 32;
constexpr uint64_t kMaxInlineBytes = 2 << 20;

constexpr uint64_t kChargePerKey = 256;
constexpr uint64_t kChargePerValue = 2 << 10;

// In a storm of logins, hashing for clients that have given up would let none in.
constexpr Duration kLoginPatience = std::chrono::seconds(3);

absl::StatusOr<store::Principal> Identify(Replica& replica, const api::Caller& caller) {
  absl::StatusOr<store::Principal> principal = replica.store().auth().Identify(caller);
  if (principal.ok()) replica.OnTokenUse(caller);
  return principal;
}

// The caller's token may be newer than this member's state.
bool MustCatchUp(const Replica& replica, const api::Caller& caller, Consistency consistency) {
  return consistency == Consistency::kLinearizable ||
         caller.token().index() > replica.store().applied().index() ||
         caller.claims().auth_revision() > replica.store().auth().revision();
}

// A read of keys on its way: it has the same address throughout, so lookups can point into it.
template <typename Request, typename Response>
struct KeyRead {
  using Self = std::unique_ptr<KeyRead>;

  Replica& replica;
  api::Caller caller;
  Request request;
  Reply<Response> reply;
  Response response;
  store::Lookups lookups;
  Charge charge;

  static void Begin(Self self) {
    if (self->IsPlain()) return Attempt(std::move(self), /*in_turn=*/false);
    AwaitTurn(std::move(self), 0);
  }

  // It starts afresh in its turn, because what it has looked up may be compacted by then.
  static void AwaitTurn(Self self, uint64_t bytes) {
    self->lookups = {};
    self->response.Clear();
    Turns& turns = self->replica.turns();
    turns.Add(bytes, [self = std::move(self)](const absl::Status& turn) mutable {
      if (!turn.ok()) return self->Finish(turn);
      Attempt(std::move(self), /*in_turn=*/true);
    });
  }

  static void Attempt(Self self, bool in_turn) {
    if (const absl::Status status = self->Start(); !status.ok()) return self->Finish(status);
    const uint64_t bytes = store::BytesOf(self->lookups);
    if ((bytes > Budget::kOrdinaryBytes && !in_turn) || !self->replica.turns().HasRoom(bytes)) {
      return AwaitTurn(std::move(self), bytes);
    }
    const store::Store& store = self->replica.store();
    if (self->IsSmall()) return self->Finish(store::Finish(self->lookups, store.history()));
    self->charge = Charge(self->replica.environment().buffers, bytes);
    const std::shared_ptr<KeyRead> shared = std::move(self);
    shared->replica.Offload(
        Lane::kReads,
        [shared, view = store.View()] { return store::Finish(shared->lookups, *view); },
        [shared](const absl::Status& status) { shared->Finish(status); });
  }

  bool IsPlain() const {
    if constexpr (std::is_same_v<Request, etcdserverpb::TxnRequest>) {
      return store::IsPlain(request);
    } else {
      return request.range_end().empty();
    }
  }

  absl::Status Start() {
    QUORATE_ASSIGN_OR_RETURN(const store::Principal principal, Identify(replica, caller));
    QUORATE_RETURN_IF_ERROR(principal.Permits(request));
    const store::History& history = replica.store().history();
    if constexpr (std::is_same_v<Request, etcdserverpb::TxnRequest>) {
      if (!IsPlain()) QUORATE_RETURN_IF_ERROR(store::MeasureReadOnly(history, request).status());
    }
    QUORATE_ASSIGN_OR_RETURN(lookups, store::StartRead(history, request, response));
    return absl::OkStatus();
  }

  bool IsSmall() const {
    size_t records = 0;
    for (const store::Lookup& lookup : lookups) records += lookup.size();
    return records <= kMaxInlineRecords && store::BytesOf(lookups) <= kMaxInlineBytes;
  }

  void Finish(const absl::Status& status) {
    // Whoever takes the answer counts it from here on.
    charge.Set(0);
    if (status.ok()) return reply(std::move(response));
    if (!absl::IsDataLoss(status)) return reply(status);
    replica.Fail(status);
    // On this error the client tries another member.
    reply(errors::Stopped());
  }
};

template <typename Request, typename Response>
void ReadKeys(Replica& replica, api::Caller caller, bool serializable, Request request,
              Reply<Response> reply) {
  using Job = KeyRead<Request, Response>;
  std::unique_ptr<Job> job(
      new Job{replica, std::move(caller), std::move(request), std::move(reply)});
  const auto consistency = serializable ? Consistency::kSerializable : Consistency::kLinearizable;
  if (!MustCatchUp(replica, job->caller, consistency)) return Job::Begin(std::move(job));
  replica.Barrier([job = std::move(job)](const absl::Status& status) mutable {
    if (!status.ok()) return job->Finish(status);
    Job::Begin(std::move(job));
  });
}

// The charge stands for the time that every member will spend on the command, as well as for the
// memory. So there are never many costly commands in the log that have yet to be applied.
uint64_t ChargeFor(const store::Effort& effort) {
  return effort.keys * kChargePerKey + effort.values * kChargePerValue + effort.value_bytes;
}

void ProposeInTurn(Replica& replica, uint64_t bytes, api::Command command,
                   Reply<api::Result> reply) {
  replica.turns().Add(bytes, [&replica, command = std::move(command),
                              reply = std::move(reply)](const absl::Status& turn) mutable {
    if (!turn.ok()) return reply(turn);
    const auto effort = store::Measure(replica.store().history(), command);
    if (!effort.ok()) return reply(effort.status());
    const std::shared_ptr<Budget>& budget = replica.environment().buffers;
    const uint64_t needed = ChargeFor(*effort);
    if (!replica.turns().HasRoom(needed)) {
      return ProposeInTurn(replica, needed, std::move(command), std::move(reply));
    }
    replica.Propose(std::move(command), [charge = Charge(budget, needed), reply = std::move(reply)](
                                            absl::StatusOr<api::Result> result) mutable {
      charge.Set(0);
      reply(std::move(result));
    });
  });
}

// A later version might give them a meaning, and so apply the entry differently.
void DiscardUnknownFields(api::Command& command) {
  // Only the client's request can have any. For a put, the search would be 4% of all its cost.
  if (command.has_put() &&
      etcdserverpb::PutRequest::GetReflection()->GetUnknownFields(command.put()).empty())
    return;
  command.DiscardUnknownFields();
}

bool ExceedsQuota(const Replica& replica, const api::Command& command) {
  const int64_t quota = replica.options().quota_bytes;
  const uint64_t cost = store::Cost(command);
  return quota >= 0 && cost > 0 && replica.store().bytes() + cost >= static_cast<uint64_t>(quota);
}

// The caller hears of it once the alarm is raised, so that listing alarms then shows why.
void RefuseForSpace(Replica& replica, Reply<api::Result> reply) {
  if (replica.store().alarms().Has(etcdserverpb::NOSPACE)) return reply(errors::NoSpace());
  LogWarning("the quota is reached, raising NOSPACE bytes={} quota={}", replica.store().bytes(),
             replica.options().quota_bytes);
  replica.Propose(RaiseAlarm(etcdserverpb::NOSPACE, replica.id()),
                  [reply = std::move(reply)](const auto&) mutable { reply(errors::NoSpace()); });
}

void WriteAuthorized(Replica& replica, api::Command command, Reply<api::Result> reply) {
  replica.OnTokenUse(command.caller());
  if (ExceedsQuota(replica, command)) return RefuseForSpace(replica, std::move(reply));
  if (!store::IsPlain(command)) {
    return ProposeInTurn(replica, 0, std::move(command), std::move(reply));
  }
  if (!HasPassword(command)) return replica.Propose(std::move(command), std::move(reply));
  Random& random = replica.environment().random;
  const auto shared = std::make_shared<api::Command>(std::move(command));
  replica.Offload(
      Lane::kPasswords,
      [shared, cost = replica.options().bcrypt_cost, salt = Salt{random.Next(), random.Next()}] {
        return HidePassword(*shared, cost, salt);
      },
      [&replica, shared, reply = std::move(reply)](const absl::Status& status) mutable {
        if (!status.ok()) return reply(status);
        replica.Propose(std::move(*shared), std::move(reply));
      });
}

void SignToken(Replica& replica, const std::string& user, const std::string& password_hash,
               Reply<std::string> reply) {
  // The password may have changed while it was being checked.
  const store::Auth& auth = replica.store().auth();
  const absl::StatusOr<std::string> current = auth.PasswordHash(user);
  if (!current.ok()) return reply(current.status());
  if (*current != password_hash) return reply(errors::AuthFailed());
  reply(replica.options().token_signer->Sign({user, auth.revision()},
                                             replica.environment().clock.Wall()));
}

void IssueToken(Replica& replica, const std::string& user, const std::string& password_hash,
                Reply<std::string> reply) {
  std::string secret = NewTokenSecret(replica.environment().random);
  api::Command command = OwnCommand();
  api::IssueToken& issue = *command.mutable_issue_token();
  issue.set_user(user);
  issue.set_password_hash(password_hash);
  issue.set_token_hash(Sha256(secret));
  issue.set_ttl_ms(Milliseconds(replica.options().token_ttl));
  replica.Propose(std::move(command), [secret = std::move(secret), reply = std::move(reply)](
                                          const absl::StatusOr<api::Result>& result) mutable {
    if (!result.ok()) return reply(result.status());
    reply(TokenText(secret, LogIndex{result->index()}));
  });
}

}  // namespace

void Read(Replica& replica, api::Caller caller, Consistency consistency,
          Reply<store::Principal> reply) {
  if (!MustCatchUp(replica, caller, consistency)) return reply(Identify(replica, caller));
  replica.Barrier([&replica, caller = std::move(caller),
                   reply = std::move(reply)](const absl::Status& status) mutable {
    if (!status.ok()) return reply(status);
    reply(Identify(replica, caller));
  });
}

void ReadInTurn(Replica& replica, api::Caller caller, Consistency consistency,
                Reply<store::Principal> reply) {
  Done identify = [&replica, caller, reply = std::move(reply)](const absl::Status& turn) mutable {
    if (!turn.ok()) return reply(turn);
    reply(Identify(replica, caller));
  };
  Read(replica, std::move(caller), consistency,
       [&replica, identify = std::move(identify)](const auto& principal) mutable {
         if (!principal.ok()) return identify(principal.status());
         replica.turns().Add(0, std::move(identify));
       });
}

void RequireRoot(Replica& replica, api::Caller caller, Done done) {
  Read(replica, std::move(caller), Consistency::kSerializable,
       [done = std::move(done)](const absl::StatusOr<store::Principal>& principal) mutable {
         done(principal.ok() ? principal->RequireRoot() : principal.status());
       });
}

void Range(Replica& replica, api::Caller caller, etcdserverpb::RangeRequest request,
           Reply<etcdserverpb::RangeResponse> reply) {
  if (absl::Status valid = store::Validate(request); !valid.ok()) return reply(std::move(valid));
  ++replica.stats().ranges;
  const bool serializable = request.serializable();
  ReadKeys(replica, std::move(caller), serializable, std::move(request), std::move(reply));
}

void Txn(Replica& replica, api::Caller caller, etcdserverpb::TxnRequest request,
         Reply<etcdserverpb::TxnResponse> reply) {
  if (absl::Status valid = store::Validate(request, replica.options().max_txn_ops); !valid.ok()) {
    return reply(std::move(valid));
  }
  ++replica.stats().txns;
  if (store::IsReadOnly(request)) {
    const bool serializable = store::IsSerializable(request);
    return ReadKeys(replica, std::move(caller), serializable, std::move(request), std::move(reply));
  }
  api::Command command;
  *command.mutable_txn() = std::move(request);
  Write(replica, std::move(caller), std::move(command),
        [reply = std::move(reply)](absl::StatusOr<api::Result> result) mutable {
          if (!result.ok()) return reply(result.status());
          reply(std::move(*result->mutable_txn()));
        });
}

void Write(Replica& replica, api::Caller caller, api::Command command, Reply<api::Result> reply) {
  if (caller.identity_case() != api::Caller::IDENTITY_NOT_SET) {
    *command.mutable_caller() = std::move(caller);
  }
  DiscardUnknownFields(command);
  if (command.ByteSizeLong() > replica.options().max_request_bytes) {
    return reply(errors::RequestTooLarge());
  }
  if (replica.store().Authorize(command).ok()) {
    return WriteAuthorized(replica, std::move(command), std::move(reply));
  }
  replica.Barrier([&replica, command = std::move(command),
                   reply = std::move(reply)](absl::Status status) mutable {
    if (status.ok()) status = replica.store().Authorize(command);
    if (!status.ok()) return reply(status);
    WriteAuthorized(replica, std::move(command), std::move(reply));
  });
}

void LogIn(Replica& replica, std::string user, std::string password, Reply<std::string> reply) {
  replica.Barrier([&replica, user = std::move(user), password = std::move(password),
                   reply = std::move(reply)](const absl::Status& status) mutable {
    if (!status.ok()) return reply(status);
    const absl::StatusOr<std::string> hash = replica.store().auth().PasswordHash(user);
    if (!hash.ok()) return reply(hash.status());
    const Clock& clock = replica.environment().clock;
    replica.Offload(
        Lane::kPasswords,
        [&clock, password = std::move(password), hash = *hash,
         deadline = clock.Now() + kLoginPatience] {
          if (clock.Now() > deadline) return errors::TooManyRequests();
          return PasswordMatches(password, hash) ? absl::OkStatus() : errors::AuthFailed();
        },
        [&replica, user = std::move(user), hash = *hash,
         reply = std::move(reply)](const absl::Status& matched) mutable {
          if (!matched.ok()) return reply(matched);
          const auto give = replica.options().token_signer ? SignToken : IssueToken;
          give(replica, user, hash, std::move(reply));
        });
  });
}

}  // namespace quorate::replica
