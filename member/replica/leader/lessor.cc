#include "member/replica/leader/lessor.h"

#include <algorithm>

namespace quorate::replica {
namespace {

using std::chrono::seconds;

// Keeps a command small enough that WriteThrottle never delays or reorders it. So a checkpoint is
// not overtaken by the renewal that clears it.
constexpr size_t kMaxDecisionsPerCommand = 512;
// Counted in leases and keys. Many leases that expire together must not delay other writes.
constexpr size_t kMaxExpiring = 4096;
// Granting grace periods to many leases must not itself stall the event loop.
constexpr int kMaxChecksAtOnce = 4096;
// A response and the next renewal each pass two event loops, and may meet a stall at every hop.
constexpr int kMaxGraceCount = 6;
// A longer TTL, from a snapshot file, would overflow a clock that counts nanoseconds.
constexpr seconds kLongestTtl{store::Leases::kMaxTtl};

// The store would refuse an expiry.
bool LeasesAreFrozen(const store::Store& store) {
  return store.alarms().Has(etcdserverpb::CORRUPT) || !store.read_only().empty();
}

bool IsDue(const auto& schedule, Instant now) {
  return !schedule.empty() && schedule.begin()->first <= now;
}

}  // namespace

// Whether this member leads a cluster that is no standby, and has applied all entries of earlier
// terms. It creates or drops the term's state to match. So a promotion starts every lease afresh.
bool Lessor::IsPrimary() {
  const Term term = context_.core.term();
  if (context_.core.leadership() == nullptr || Term{context_.store->applied().term()} != term ||
      context_.store->following().standby()) {
    state_.reset();
    return false;
  }
  if (!state_ || state_->term != term) {
    const Options& options = context_.options;
    state_.emplace(
        TermState{.term = term,
                  .grace = {options.heartbeat_interval, options.election_timeout, context_.now}});
    for (const auto& [id, lease] : context_.store->leases().all()) {
      Start(lease, options.election_timeout);
    }
  }
  return true;
}

void Lessor::OnApplied() {
  const bool was_primary = state_ && state_->term == context_.core.term();
  if (!IsPrimary() || !was_primary) return;
  for (const int64_t id : context_.store->applied_batch().leases) {
    Forget(id);
    if (const api::LeaseRecord* lease = context_.store->leases().Find(id)) Start(*lease, {});
  }
}

Lessor::Timer* Lessor::Find(int64_t id) {
  const auto found = state_->timers.find(id);
  return found == state_->timers.end() ? nullptr : &found->second;
}

void Lessor::Start(const api::LeaseRecord& lease, Duration extra) {
  Timer& timer = state_->timers[lease.id()];
  timer.ttl = std::clamp(seconds(lease.ttl()), seconds(0), kLongestTtl);
  timer.checkpointed = lease.remaining() > 0;
  const Duration left =
      timer.checkpointed ? std::min(seconds(lease.remaining()), kLongestTtl) : timer.ttl;
  SetDeadline(lease.id(), timer, context_.now + left + extra);
  ScheduleCheckpoint(lease.id(), timer);
}

void Lessor::Renew(int64_t id, Timer& timer) {
  timer.grace_count = 0;
  SetDeadline(id, timer, context_.now + timer.ttl);
  ScheduleCheckpoint(id, timer);
}

Lessor::Schedule& Lessor::DeadlinesOf(const Timer& timer) {
  return state_->deadlines[std::bit_width(static_cast<uint64_t>(timer.ttl / seconds(1)))];
}

void Lessor::SetDeadline(int64_t id, Timer& timer, Instant deadline) {
  DeadlinesOf(timer).erase({timer.deadline, id});
  DeadlinesOf(timer).emplace(timer.deadline = deadline, id);
}

void Lessor::ScheduleCheckpoint(int64_t id, Timer& timer) {
  state_->checkpoints.erase({timer.checkpoint_at, id});
  timer.checkpoint_at = context_.now + context_.options.lease_checkpoint_interval;
  if (timer.checkpoint_at < timer.deadline) state_->checkpoints.emplace(timer.checkpoint_at, id);
}

void Lessor::Forget(int64_t id) {
  const Timer* timer = Find(id);
  if (timer == nullptr) return;
  DeadlinesOf(*timer).erase({timer->deadline, id});
  state_->checkpoints.erase({timer->checkpoint_at, id});
  state_->timers.erase(id);
}

api::Command Lessor::NewDecisions() const {
  api::Command command = OwnCommand();
  command.mutable_lease_decisions()->set_term(Raw(state_->term));
  command.mutable_lease_decisions()->set_as_of(Raw(context_.applied()));
  return command;
}

void Lessor::Tick() {
  if (!IsPrimary()) return;
  Expire();
  ProposeCheckpoints();
}

// Moves the deadline of a lease that is due, if a stall may have delayed its renewal.
bool Lessor::GrantGrace(int64_t id, Timer& timer) {
  if (timer.expiring || timer.grace_count == kMaxGraceCount) return false;
  if (const Instant until = state_->grace.Until(timer.relay, timer.ttl); until > context_.now) {
    ++timer.grace_count;
    SetDeadline(id, timer, until);
    return true;
  }
  if (!state_->grace.AwaitsFollower(timer.relay)) return false;
  // This wait is counted as a stall once it is over.
  SetDeadline(id, timer, context_.now + context_.options.heartbeat_interval);
  return true;
}

std::optional<int64_t> Lessor::TakeExpired(int& checks_left) {
  for (Schedule& deadlines : state_->deadlines) {
    while (checks_left > 0 && IsDue(deadlines, context_.now)) {
      --checks_left;
      const int64_t id = deadlines.begin()->second;
      Timer& timer = *Find(id);
      if (context_.store->leases().IsHeld(id)) {
        Renew(id, timer);
        continue;
      }
      if (GrantGrace(id, timer)) continue;
      timer.expiring = true;
      deadlines.erase(deadlines.begin());
      return id;
    }
  }
  return std::nullopt;
}

void Lessor::Expire() {
  state_->grace.Observe(context_.now, context_.core.leadership()->Peers());
  if (LeasesAreFrozen(*context_.store)) return;
  for (int checks_left = kMaxChecksAtOnce; state_->expiring_weight < kMaxExpiring;) {
    std::vector<int64_t> ids;
    size_t weight = 0;
    while (weight < kMaxDecisionsPerCommand) {
      const std::optional<int64_t> id = TakeExpired(checks_left);
      if (!id) break;
      ids.push_back(*id);
      weight += 1 + context_.store->history().KeysOf(*id).size();
    }
    if (ids.empty()) return;
    ProposeExpiries(std::move(ids), weight);
  }
}

void Lessor::ProposeExpiries(std::vector<int64_t> ids, size_t weight) {
  api::Command command = NewDecisions();
  command.mutable_lease_decisions()->mutable_expired()->Add(ids.begin(), ids.end());
  state_->expiring_weight += weight;
  proposals_.AddUnbounded(std::move(command), [this, term = state_->term, weight,
                                               ids = std::move(ids)](const auto& result) {
    if (!IsPrimaryIn(term)) return;
    const bool was_full = state_->expiring_weight >= kMaxExpiring;
    state_->expiring_weight -= weight;
    if (result.ok()) {
      // Continue now, so that mass expiry runs at the speed of the log and does not wait for ticks.
      if (was_full) Expire();
      return;
    }
    for (const int64_t id : ids) {
      Timer* timer = Find(id);
      if (timer != nullptr && timer->expiring) SetDeadline(id, *timer, timer->deadline);
    }
  });
}

// One command at a time. A late checkpoint only makes the lease last longer under the next leader.
void Lessor::ProposeCheckpoints() {
  Schedule& schedule = state_->checkpoints;
  if (state_->checkpointing || !IsDue(schedule, context_.now)) return;
  if (LeasesAreFrozen(*context_.store)) return;
  api::Command command = NewDecisions();
  api::LeaseDecisions& decisions = *command.mutable_lease_decisions();
  for (size_t count = 0; count < kMaxDecisionsPerCommand && IsDue(schedule, context_.now);
       ++count) {
    const int64_t id = schedule.begin()->second;
    Timer& timer = *Find(id);
    ScheduleCheckpoint(id, timer);
    if (timer.deadline <= context_.now) continue;
    timer.checkpointed = true;
    ++timer.checkpoints;
    api::LeaseDecisions::Checkpoint& checkpoint = *decisions.add_checkpoints();
    checkpoint.set_id(id);
    checkpoint.set_remaining(std::chrono::ceil<seconds>(timer.deadline - context_.now).count());
  }
  if (decisions.checkpoints().empty()) return;
  state_->checkpointing = true;
  proposals_.AddUnbounded(std::move(command), [this, term = state_->term](const auto&) {
    if (IsPrimaryIn(term)) state_->checkpointing = false;
  });
}

void Lessor::Query(MemberId from, const api::PeerMessage::LeaseQuestion& question,
                   Respond respond) {
  if (context_.core.leadership() == nullptr) return;
  // The response must wait for a quorum and for the log, but moving the deadline now is harmless.
  Timer* timer = question.renew() && IsPrimary() ? Find(question.lease()) : nullptr;
  if (timer != nullptr && !timer->expiring) {
    timer->relay = from;
    Renew(question.lease(), *timer);
  }
  // Nobody waits for a response to this query.
  if (question.id() == 0) return;
  read_index_queue_.Add([this, question, respond = std::move(respond),
                         term = context_.core.term()](const absl::Status& status) {
    if (status.ok() && IsPrimaryIn(term)) Reply(question, respond);
  });
}

void Lessor::Reply(const api::PeerMessage::LeaseQuestion& question, const Respond& respond) {
  const int64_t id = question.lease();
  api::PeerMessage::LeaseAnswer reply;
  reply.set_id(question.id());
  const api::LeaseRecord* lease = context_.store->leases().Find(id);
  if (lease == nullptr) return respond(reply);
  Timer& timer = state_->timers.at(id);
  if (timer.expiring) return;
  if (question.renew()) {
    Renew(id, timer);
    ++context_.stats.leases_renewed;
  }
  reply.set_granted_ttl(lease->ttl());
  const Duration left = std::max(timer.deadline - context_.now, Duration{});
  reply.set_remaining_ttl(std::chrono::duration_cast<seconds>(left).count());
  if (!question.renew() || !timer.checkpointed) return respond(reply);

  // The next leader would use the checkpoint, so clear the checkpoint before acknowledging.
  api::Command command = NewDecisions();
  command.mutable_lease_decisions()->add_checkpoints()->set_id(id);
  proposals_.Add(std::move(command), [this, id, term = state_->term, cleared = timer.checkpoints,
                                      reply, respond](const auto& result) {
    if (!result.ok()) return;
    // The lease stays checkpointed if a newer checkpoint has been proposed.
    Timer* current = IsPrimaryIn(term) ? Find(id) : nullptr;
    if (current != nullptr && current->checkpoints == cleared) current->checkpointed = false;
    respond(reply);
  });
}

}  // namespace quorate::replica
