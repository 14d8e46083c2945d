#include "member/replica/lessor.h"

#include <algorithm>

namespace quorate::replica {
namespace {

using std::chrono::seconds;

// So that a crowd of leases that end together does not hold up other writes.
constexpr int kMaxDecisionsPerTick = 128;
// A longer TTL, from a snapshot file, would overflow a clock that counts nanoseconds.
constexpr seconds kLongest{store::Leases::kMaxTtl};

}  // namespace

// Whether this member leads and has applied all that earlier leaders committed.
bool Lessor::InCharge() {
  const Term term = context_.core.term();
  if (context_.core.leadership() == nullptr || Term{context_.store->applied().term()} != term) {
    term_ = {};
    timers_.clear();
    agenda_.clear();
    return false;
  }
  if (std::exchange(term_, term) != term) {
    timers_.clear();
    agenda_.clear();
    for (const auto& [id, lease] : context_.store->leases().all()) {
      Start(lease, context_.options.election_timeout);
    }
  }
  return true;
}

void Lessor::OnApplied() {
  const bool was_in_charge = term_ == context_.core.term();
  if (!InCharge() || !was_in_charge) return;
  for (const int64_t id : context_.store->news().leases) {
    Forget(id);
    if (const api::LeaseRecord* lease = context_.store->leases().Find(id)) Start(*lease, {});
  }
}

void Lessor::Start(const api::LeaseRecord& lease, Duration extra) {
  Timer& timer = timers_[lease.id()];
  timer.checkpointed = lease.remaining() > 0;
  const seconds left(timer.checkpointed ? lease.remaining() : lease.ttl());
  timer.deadline = context_.now + std::min(left, kLongest) + extra;
  Schedule(lease.id(), timer);
}

void Lessor::Schedule(int64_t id, Timer& timer) {
  Schedule(id, timer,
           std::min(timer.deadline, context_.now + context_.options.lease_checkpoint_interval));
}

void Lessor::Schedule(int64_t id, Timer& timer, Instant due) {
  agenda_.erase({timer.due, id});
  agenda_.emplace(timer.due = due, id);
}

void Lessor::Forget(int64_t id) {
  if (const auto timer = timers_.extract(id)) agenda_.erase({timer.mapped().due, id});
}

api::Command Lessor::NewDecisions() const {
  api::Command command = OwnCommand();
  command.mutable_lease_decisions()->set_term(Raw(term_));
  command.mutable_lease_decisions()->set_as_of(Raw(context_.applied()));
  return command;
}

void Lessor::Tick() {
  const auto is_due = [&] { return !agenda_.empty() && agenda_.begin()->first <= context_.now; };
  if (!InCharge() || !is_due() || context_.store->alarms().Has(etcdserverpb::CORRUPT)) return;
  api::Command command = NewDecisions();
  api::LeaseDecisions& decisions = *command.mutable_lease_decisions();
  for (int count = 0; count < kMaxDecisionsPerTick && is_due(); ++count) {
    const int64_t id = agenda_.begin()->second;
    Timer& timer = timers_.at(id);
    if (timer.deadline <= context_.now) {
      timer.expiring = true;
      decisions.add_expired(id);
      // It is decided again if this command comes to nothing.
      Schedule(id, timer, context_.now + context_.options.election_timeout);
    } else {
      timer.checkpointed = true;
      api::LeaseDecisions::Checkpoint& checkpoint = *decisions.add_checkpoints();
      checkpoint.set_id(id);
      checkpoint.set_remaining(std::chrono::ceil<seconds>(timer.deadline - context_.now).count());
      Schedule(id, timer);
    }
  }
  proposals_.Add(std::move(command), [](const auto&) {});
}

void Lessor::Ask(const api::PeerMessage::LeaseQuestion& question, Answer answer) {
  if (context_.core.leadership() == nullptr) return;
  barriers_.Add([this, question, answer = std::move(answer),
                 term = context_.core.term()](const absl::Status& status) {
    if (status.ok() && InCharge() && term_ == term) Reply(question, answer);
  });
}

void Lessor::Reply(const api::PeerMessage::LeaseQuestion& question, const Answer& answer) {
  const int64_t id = question.lease();
  api::PeerMessage::LeaseAnswer reply;
  reply.set_id(question.id());
  const api::LeaseRecord* lease = context_.store->leases().Find(id);
  if (lease == nullptr) return answer(reply);
  Timer& timer = timers_.at(id);
  if (timer.expiring) return;
  if (question.renew()) {
    timer.deadline = context_.now + std::min(seconds(lease->ttl()), kLongest);
    Schedule(id, timer);
  }
  reply.set_granted_ttl(lease->ttl());
  reply.set_remaining_ttl(
      std::chrono::duration_cast<seconds>(timer.deadline - context_.now).count());
  if (!question.renew() || !timer.checkpointed) return answer(reply);

  // The next leader would go by the checkpoint, so the renewal counts only once that is cleared.
  api::Command command = NewDecisions();
  command.mutable_lease_decisions()->add_checkpoints()->set_id(id);
  proposals_.Add(std::move(command),
                 [this, id, due = timer.due, reply, answer](const auto& result) {
                   if (!result.ok()) return;
                   // Unless it has come due since, and so may have a newer checkpoint on its way.
                   const auto current = timers_.find(id);
                   if (current != timers_.end() && current->second.due == due)
                     current->second.checkpointed = false;
                   answer(reply);
                 });
}

}  // namespace quorate::replica
