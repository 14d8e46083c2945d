// Start here for following. docs/standby.md has the terms, and docs/architecture.md the reasons.
//
//   every member   forwarder.h passes its clients' requests on to the source
//   the leader     leader/duties.h copies the source, proves the copy, and promotes the cluster
//   the store      store/following.h has the replicated state, and applies what the leader proposes
#pragma once

#include <memory>

#include "member/follow/connectors.h"
#include "member/host/host.h"
#include "member/replica/source.h"

namespace quorate::follow {

// One member's part in following, whether or not its cluster is a standby now. Use it from the
// event loop, and destroy it after the loop has ended, but before the host.
class Standby final : private replica::Source {
 public:
  Standby(host::Host& host, Connectors connectors, Duration quiet_time);
  ~Standby() override;

  // From this member's own state. Unset if it has no data.
  std::optional<admin::v1::FollowStatus> Status() const;

  // Cancels the leader's work, so that the process can exit.
  void Stop();

 private:
  class Running;

  bool takes_requests() const override { return connectors_.link != nullptr; }
  absl::Status CheckHasCopy() const override;
  void CatchUp(Done done) override;
  void Write(api::Command command, Reply<api::Result> reply) override;
  void QueryLease(int64_t lease, bool renew, Reply<api::PeerMessage::LeaseAnswer> reply) override;
  void ListLeases(Reply<std::optional<std::vector<int64_t>>> reply) override;

  bool AwaitsCopy(const replica::Replica& replica) const;
  // The host must have a replica.
  Running& running();
  void Tick();

  host::Host& host_;
  const Connectors connectors_;
  const Duration quiet_time_;
  std::unique_ptr<Running> running_;
  bool stopped_ = false;
};

}  // namespace quorate::follow
