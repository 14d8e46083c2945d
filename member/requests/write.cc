// The path of a write, up to its proposal. It starts at Write, at the end of this file.
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <memory>

#include "member/common/base/check.h"
#include "member/common/base/errors.h"
#include "member/replica/credentials.h"
#include "member/replica/replica.h"
#include "member/replica/source.h"
#include "member/requests/requests.h"
#include "member/store/read_only.h"
#include "member/store/request_cost.h"
#include "member/store/validate.h"

namespace quorate::requests {
namespace {

constexpr uint64_t kReservedPerKey = 256;
constexpr uint64_t kReservedPerValue = 2 << 10;

// The reservation covers the memory, and also stands for the time that every member will spend on
// the command. So the log never holds many expensive commands that are not applied yet.
uint64_t BytesToReserve(const store::RequestCost& cost) {
  return cost.keys * kReservedPerKey + cost.values * kReservedPerValue + cost.value_bytes;
}

absl::Status CheckRoomForDeletes(const replica::Replica& replica, const api::Command& command) {
  const store::History& history = replica.store().history();
  const uint64_t most = replica.space().largest_delete;
  if (history.bytes() <= most || store::DeletionBytes(history, command, most) <= most) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(fmt::format(
      "{}: a delete stores its keys once more, and the disk has room for {} KiB of them; delete "
      "narrower ranges, and compact and defragment after each",
      errors::NoSpace.text, most >> 10));
}

void Propose(replica::Replica& replica, api::Command command, Reply<api::Result> reply) {
  QUORATE_CHECK(
      command.user_add().password().empty() && command.user_change_password().password().empty(),
      "a plaintext password would enter the log: action={}",
      static_cast<int>(command.action_case()));
  replica.Propose(std::move(command), std::move(reply));
}

void ProposeWhenAdmitted(replica::Replica& replica, uint64_t bytes, api::Command command,
                         Reply<api::Result> reply) {
  const auto user = replica.admission_queue().UserOf(command.caller());
  replica.admission_queue().Add(
      user, bytes,
      [&replica, command = std::move(command),
       reply = std::move(reply)](const absl::Status& admission) mutable {
        if (!admission.ok()) return reply(admission);
        const auto cost = store::Measure(replica.store().history(), command);
        if (!cost.ok()) return reply(cost.status());
        if (absl::Status fits = replica.admission_queue().CheckResponseSize(cost->value_bytes);
            !fits.ok()) {
          return reply(std::move(fits));
        }
        if (absl::Status room = CheckRoomForDeletes(replica, command); !room.ok()) {
          return reply(std::move(room));
        }
        const std::shared_ptr<MemoryBudget>& budget = replica.environment().buffers;
        const uint64_t needed = BytesToReserve(*cost);
        if (!replica.admission_queue().HasRoom(needed)) {
          return ProposeWhenAdmitted(replica, needed, std::move(command), std::move(reply));
        }
        Propose(replica, std::move(command),
                [reservation = MemoryReservation(budget, needed),
                 reply = std::move(reply)](absl::StatusOr<api::Result> result) mutable {
                  reservation.Set(0);
                  reply(std::move(result));
                });
      });
}

template <typename Message>
bool HasOwnUnknownFields(const Message& message) {
  return !Message::GetReflection()->GetUnknownFields(message).empty();
}

bool MayHaveUnknownFields(const etcdserverpb::RequestOp& op) {
  if (HasOwnUnknownFields(op)) return true;
  if (op.has_request_put()) return HasOwnUnknownFields(op.request_put());
  if (op.has_request_range()) return HasOwnUnknownFields(op.request_range());
  return !op.has_request_delete_range() || HasOwnUnknownFields(op.request_delete_range());
}

// Only the client's request can have any. For the usual writes, this is far quicker than a search.
bool MayHaveUnknownFields(const api::Command& command) {
  if (command.has_put()) return HasOwnUnknownFields(command.put());
  const etcdserverpb::TxnRequest& txn = command.txn();
  const auto suspect = [](const etcdserverpb::RequestOp& op) { return MayHaveUnknownFields(op); };
  return !command.has_txn() || HasOwnUnknownFields(txn) ||
         std::ranges::any_of(txn.compare(), HasOwnUnknownFields<etcdserverpb::Compare>) ||
         std::ranges::any_of(txn.success(), suspect) || std::ranges::any_of(txn.failure(), suspect);
}

void HashAndPropose(replica::Replica& replica, api::Command command, Reply<api::Result> reply) {
  if (!store::IsPlain(command)) {
    return ProposeWhenAdmitted(replica, 0, std::move(command), std::move(reply));
  }
  if (!replica::HasPassword(command)) return Propose(replica, std::move(command), std::move(reply));
  Random& random = replica.environment().random;
  const auto shared = std::make_shared<api::Command>(std::move(command));
  replica.OffloadOrRefuse(
      WorkerQueue::kPasswords,
      [shared, cost = replica.options().bcrypt_cost, salt = Salt{random.Next(), random.Next()}] {
        return replica::ReplacePasswordWithHash(*shared, cost, salt);
      },
      [&replica, shared, reply = std::move(reply)](const absl::Status& status) mutable {
        if (!status.ok()) return reply(status);
        Propose(replica, std::move(*shared), std::move(reply));
      });
}

void WriteWithinQuota(replica::Replica& replica, api::Command command, Reply<api::Result> reply) {
  if (!replica.quota_enforcer().checks_before_proposing()) {
    return HashAndPropose(replica, std::move(command), std::move(reply));
  }
  replica.quota_enforcer().Admit(
      std::move(command), std::move(reply),
      [&replica](api::Command admitted, Reply<api::Result> admitted_reply) {
        HashAndPropose(replica, std::move(admitted), std::move(admitted_reply));
      });
}

// Under NOSPACE, a write that adds data would be rejected at apply. Reject it here, or it would
// first take space in the WAL of a disk that may be full.
void WriteAuthorized(replica::Replica& replica, api::Command command, Reply<api::Result> reply) {
  replica.OnTokenUse(command.caller());
  if (!replica.store().alarms().Has(etcdserverpb::NOSPACE) || store::Cost(command) == 0) {
    return WriteWithinQuota(replica, std::move(command), std::move(reply));
  }
  replica.ReadIndex([&replica, command = std::move(command),
                     reply = std::move(reply)](absl::Status status) mutable {
    if (status.ok()) status = replica.store().alarms().Admit(command);
    if (!status.ok()) return reply(status);
    WriteWithinQuota(replica, std::move(command), std::move(reply));
  });
}

void WriteIfAuthorized(replica::Replica& replica, bool caught_up, api::Command command,
                       Reply<api::Result> reply);

// This member may lag, so it catches up before it refuses.
void Authorize(replica::Replica& replica, bool caught_up, api::Command command,
               Reply<api::Result> reply) {
  const absl::Status authorized = replica.store().Authorize(command);
  if (authorized.ok()) return WriteAuthorized(replica, std::move(command), std::move(reply));
  if (caught_up) return reply(authorized);
  replica.ReadIndex([&replica, command = std::move(command),
                     reply = std::move(reply)](const absl::Status& status) mutable {
    if (!status.ok()) return reply(status);
    WriteIfAuthorized(replica, /*caught_up=*/true, std::move(command), std::move(reply));
  });
}

void WriteIfAuthorized(replica::Replica& replica, bool caught_up, api::Command command,
                       Reply<api::Result> reply) {
  if (!IsExpensiveToAuthorize(replica, command.caller())) {
    return Authorize(replica, caught_up, std::move(command), std::move(reply));
  }
  const auto user = replica.admission_queue().UserOf(command.caller());
  replica.admission_queue().Add(user, 0,
                                [&replica, caught_up, command = std::move(command),
                                 reply = std::move(reply)](const absl::Status& admission) mutable {
                                  if (!admission.ok()) return reply(admission);
                                  Authorize(replica, caught_up, std::move(command),
                                            std::move(reply));
                                });
}

}  // namespace

void Write(replica::Replica& replica, api::Caller caller, api::Command command,
           Reply<api::Result> reply) {
  if (caller.identity_case() != api::Caller::IDENTITY_NOT_SET || !caller.client().empty()) {
    *command.mutable_caller() = std::move(caller);
  }
  // A later version might give unknown fields a meaning, and so apply the entry differently.
  if (MayHaveUnknownFields(command)) command.DiscardUnknownFields();
  // Turning the audit log on must not lower the limit.
  const size_t client = command.caller().client().size();
  if (command.ByteSizeLong() >
      replica.options().max_request_bytes + (client > 0 ? client + 4 : 0)) {
    return reply(errors::RequestTooLarge());
  }
  if (replica::Source* source = LiveSource(replica); source && store::ChangesData(command)) {
    return source->Write(std::move(command), std::move(reply));
  }
  WriteLocally(replica, std::move(command), std::move(reply));
}

void WriteLocally(replica::Replica& replica, api::Command command, Reply<api::Result> reply) {
  WriteIfAuthorized(replica, /*caught_up=*/false, std::move(command), std::move(reply));
}

}  // namespace quorate::requests
