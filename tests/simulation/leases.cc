#include "tests/simulation/leases.h"

#include "member/replica/replica.h"
#include "member/requests/leases.h"

namespace quorate::simulation {

void Leases::Grant(Machine& machine) {
  etcdserverpb::LeaseGrantRequest request;
  request.set_ttl(kTtl.count());
  const Tokens::Use use = tokens_.Pick();
  requests::GrantLease(
      *machine.replica(), use.caller(), request,
      [this, use, &asked_member = *machine.replica(), asked = context_.world.now()](
          const absl::StatusOr<etcdserverpb::LeaseGrantResponse>& granted) {
        if (!tokens_.CheckResult(use, granted.status())) return;
        leases_[granted->id()] = {asked_member.store().applied().index(), asked + kTtl};
        const Duration left = asked + kTtl - context_.world.now();
        if (left <= milliseconds(1)) return;
        context_.world.After(left - milliseconds(1),
                             [this, id = granted->id()] { RenewAtLastMoment(id); });
      });
}

void Leases::Renew(Machine& machine) {
  if (leases_.empty()) return;
  etcdserverpb::LeaseKeepAliveRequest request;
  request.set_id(Any());
  const Tokens::Use use = tokens_.Pick();
  requests::KeepLeaseAlive(
      *machine.replica(), use.caller(), request,
      [this, use, id = request.id(), asked = context_.world.now()](
          const absl::StatusOr<etcdserverpb::LeaseKeepAliveResponse>& renewed) {
        if (!tokens_.CheckResult(use, renewed.status(), /*linearizable=*/false)) return;
        OnRenewed(id, asked, renewed->ttl() > 0);
      });
}

// Renews only through a leader that is paused for long enough to notice the pause.
void Leases::RenewAtLastMoment(int64_t id) {
  const Duration heartbeat = context_.options.heartbeat_interval;
  for (const auto& machine : context_.world.machines()) {
    const replica::Replica* replica = machine->replica();
    if (replica == nullptr || machine->paused_until() < context_.world.now() + 2 * heartbeat)
      continue;
    const Term term = replica->core().term();
    if (replica->core().leader() != replica->id() ||
        Term{replica->store().applied().term()} != term ||
        replica->store().leases().Find(id) == nullptr) {
      continue;
    }
    // The leader runs its timers before it reads the request.
    context_.world.Schedule(
        *machine, machine->paused_until() + heartbeat / 2,
        [this, &leader = *machine, id, term] { RenewAfterPause(leader, id, term); });
  }
}

void Leases::RenewAfterPause(Machine& leader, int64_t id, Term term) {
  replica::Replica* replica = leader.replica();
  if (replica == nullptr) return;
  replica->QueryLease(id, /*renew=*/true, [this, replica, id, term](const auto& answer) {
    if (!answer.ok() || replica->core().term() != term) return;
    context_.Count("checked: renewals that waited for a paused leader");
    context_.Require(answer->granted_ttl() > 0, "lease {} ended because its leader was paused", id);
  });
}

void Leases::OnRenewed(int64_t id, Instant asked, bool found) {
  const auto lease = leases_.find(id);
  if (lease == leases_.end()) return;
  Instant& safe_until = lease->second.safe_until;
  context_.Count("checked: renewals of leases");
  if (found) {
    safe_until = std::max(safe_until, asked + kTtl);
    return;
  }
  context_.Require(context_.world.now() >= safe_until, "lease {} was said to be gone early", id);
  leases_.erase(lease);
}

int64_t Leases::Any() { return leases_.empty() ? 0 : context_.dice.Pick(leases_).first; }

void Leases::Check(const Machine& machine) {
  const store::Store& store = machine.replica()->store();
  for (const auto& [id, lease] : leases_) {
    if (context_.world.now() >= lease.safe_until || store.applied().index() < lease.index) continue;
    context_.Require(store.leases().Find(id) != nullptr, "lease {} ended early", id);
  }
}

}  // namespace quorate::simulation
