#include "tests/sim/clients.h"

#include "member/base/errors.h"
#include "member/base/hash.h"
#include "member/replica/credentials.h"
#include "member/replica/lease_requests.h"
#include "member/replica/replica.h"
#include "member/replica/requests.h"

namespace quorate::sim {

namespace pb = etcdserverpb;
using simulated::Machine;

constexpr std::chrono::seconds kLeaseTtl{2};

api::Caller Clients::caller() const {
  return token_ ? replica::CallerWithToken(*token_) : api::Caller();
}

void Clients::Act(Machine& machine) {
  if (!logged_in() || dice_.Chance(0.005)) return LogIn(machine);
  if (dice_.Chance(0.02)) return Compact(machine);
  if (dice_.Chance(0.02)) return GrantLease(machine);
  if (dice_.Chance(0.1) && !leases_.empty()) return RenewLease(machine);
  dice_.Chance(0.5) ? Write(machine) : Read(machine);
}

// A token is never invalid here, on whichever member it is used.
void Clients::CheckError(const absl::Status& error) {
  safety_.Require(absl::IsUnavailable(error) || error == errors::NeverProposed(),
                  "a request failed with: {}", Message(error));
}

void Clients::LogIn(Machine& machine) {
  replica::LogIn(*machine.replica(), store::kRoot, kRootPassword,
                 [this](const absl::StatusOr<std::string>& token) {
                   if (!token.ok()) return CheckError(token.status());
                   token_ = *token;
                 });
}

void Clients::Write(Machine& machine) {
  const std::string key = fmt::format("once/{}", attempts_.size());
  pb::TxnRequest request;
  request.add_success()->mutable_request_put()->set_key(key);
  const std::string shared_key = fmt::format("shared/{}", dice_.Below(50));
  if (dice_.Chance(0.2)) {
    request.add_success()->mutable_request_delete_range()->set_key(shared_key);
  } else {
    pb::PutRequest& put = *request.add_success()->mutable_request_put();
    put.set_key(shared_key);
    // Some span several sectors, so that they can be torn.
    put.set_value(key + std::string(dice_.Chance(0.1) ? 1500 : 0, '\0'));
  }
  replica::Txn(*machine.replica(), caller(), std::move(request),
               [this, &attempt = attempts_[key],
                floor = newest_seen_](const absl::StatusOr<pb::TxnResponse>& response) {
                 if (!response.ok()) {
                   attempt.refused = !absl::IsUnavailable(response.status());
                   return CheckError(response.status());
                 }
                 attempt.revision = response->header().revision();
                 safety_.Require(attempt.revision > floor,
                                 "a write got revision {} after {} was seen", attempt.revision,
                                 floor);
                 newest_seen_ = std::max(newest_seen_, attempt.revision);
                 ++acknowledged_;
               });
}

void Clients::Read(Machine& machine) {
  pb::RangeRequest request;
  request.set_key("shared/");
  request.set_range_end("shared0");
  request.set_serializable(dice_.Chance(0.2));
  const int64_t floor = request.serializable() ? 0 : newest_seen_;
  replica::Range(*machine.replica(), caller(), std::move(request),
                 [this, floor](absl::StatusOr<pb::RangeResponse> response) {
                   if (!response.ok()) return CheckError(response.status());
                   const int64_t revision = response->header().revision();
                   safety_.Require(revision >= floor, "a read got revision {} after {} was seen",
                                   revision, floor);
                   newest_seen_ = std::max(newest_seen_, revision);
                   const uint64_t content = Checksum(response->SerializeAsString());
                   safety_.Require(
                       read_at_revision_.try_emplace(revision, content).first->second == content,
                       "two reads of revision {} differ", revision);
                 });
}

void Clients::Compact(Machine& machine) {
  api::Command command;
  command.mutable_compact()->set_revision(newest_seen_);
  replica::Write(*machine.replica(), caller(), std::move(command),
                 [this](const absl::StatusOr<api::Result>& result) {
                   if (!result.ok() && result.status() != errors::Compacted()) {
                     CheckError(result.status());
                   }
                 });
}

void Clients::GrantLease(Machine& machine) {
  replica::Replica& replica = *machine.replica();
  pb::LeaseGrantRequest request;
  request.set_ttl(kLeaseTtl.count());
  replica::GrantLease(replica, caller(), request,
                      [this, &replica, asked = replica.environment().clock.Now()](
                          const absl::StatusOr<pb::LeaseGrantResponse>& granted) {
                        if (!granted.ok()) return CheckError(granted.status());
                        leases_[granted->id()] = {replica.store().applied().index(),
                                                  asked + kLeaseTtl};
                      });
}

void Clients::RenewLease(Machine& machine) {
  pb::LeaseKeepAliveRequest request;
  request.set_id(dice_.Pick(leases_).first);
  replica::KeepLeaseAlive(*machine.replica(), caller(), request,
                          [this, id = request.id(), &clock = machine.replica()->environment().clock,
                           asked = machine.replica()->environment().clock.Now()](
                              const absl::StatusOr<pb::LeaseKeepAliveResponse>& renewed) {
                            if (!renewed.ok()) return CheckError(renewed.status());
                            if (!leases_.contains(id)) return;
                            if (renewed->ttl() > 0) {
                              leases_[id].safe_until =
                                  std::max(leases_[id].safe_until, asked + kLeaseTtl);
                              ++renewals_;
                              return;
                            }
                            safety_.Require(clock.Now() >= leases_[id].safe_until,
                                            "lease {} was said to be gone early", id);
                            leases_.erase(id);
                          });
}

void Clients::CheckLeases(const Machine& machine, Instant now) {
  const store::Store& store = machine.replica()->store();
  for (const auto& [id, lease] : leases_) {
    if (now >= lease.safe_until || store.applied().index() < lease.index) continue;
    safety_.Require(store.leases().Find(id) != nullptr, "lease {} ended early", id);
  }
}

void Clients::CheckWrites(const Machine& machine) {
  const store::KeyIndex& index = machine.replica()->store().history().index();
  for (const auto& [key, attempt] : attempts_) {
    const store::KeyEntry* entry = index.Find(key);
    if (entry == nullptr) {
      safety_.Require(attempt.revision == 0, "{} lost the write of {}", machine.name(), key);
      continue;
    }
    safety_.Require(!attempt.refused, "{} was refused, and yet written", key);
    safety_.Require(entry->version == 1, "{} was written {} times", key, entry->version);
    safety_.Require(attempt.revision == 0 || attempt.revision == entry->create_revision,
                    "{} is not at the revision that was acknowledged", key);
  }
}

}  // namespace quorate::sim
