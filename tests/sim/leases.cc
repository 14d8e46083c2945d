#include "tests/sim/leases.h"

#include "member/replica/lease_requests.h"
#include "member/replica/replica.h"

namespace quorate::sim {

void Leases::Grant(Machine& machine) {
  etcdserverpb::LeaseGrantRequest request;
  request.set_ttl(kTtl.count());
  const Tokens::Use use = tokens_.Pick();
  replica::GrantLease(*machine.replica(), use.caller(), request,
                      [this, use, &asked_member = *machine.replica(), asked = scene_.world.now()](
                          const absl::StatusOr<etcdserverpb::LeaseGrantResponse>& granted) {
                        if (!tokens_.Judge(use, granted.status())) return;
                        leases_[granted->id()] = {asked_member.store().applied().index(),
                                                  asked + kTtl};
                      });
}

void Leases::Renew(Machine& machine) {
  if (leases_.empty()) return;
  etcdserverpb::LeaseKeepAliveRequest request;
  request.set_id(Any());
  const Tokens::Use use = tokens_.Pick();
  replica::KeepLeaseAlive(*machine.replica(), use.caller(), request,
                          [this, use, id = request.id(), asked = scene_.world.now()](
                              const absl::StatusOr<etcdserverpb::LeaseKeepAliveResponse>& renewed) {
                            if (!tokens_.Judge(use, renewed.status(), /*linearizable=*/false))
                              return;
                            OnRenewed(id, asked, renewed->ttl() > 0);
                          });
}

void Leases::OnRenewed(int64_t id, Instant asked, bool found) {
  const auto lease = leases_.find(id);
  if (lease == leases_.end()) return;
  Instant& safe_until = lease->second.safe_until;
  scene_.Count("checked: renewals of leases");
  if (found) {
    safe_until = std::max(safe_until, asked + kTtl);
    return;
  }
  scene_.Require(scene_.world.now() >= safe_until, "lease {} was said to be gone early", id);
  leases_.erase(lease);
}

int64_t Leases::Any() { return leases_.empty() ? 0 : scene_.dice.Pick(leases_).first; }

void Leases::Check(const Machine& machine) {
  const store::Store& store = machine.replica()->store();
  for (const auto& [id, lease] : leases_) {
    if (scene_.world.now() >= lease.safe_until || store.applied().index() < lease.index) continue;
    scene_.Require(store.leases().Find(id) != nullptr, "lease {} ended early", id);
  }
}

}  // namespace quorate::sim
