#pragma once

#include <memory>
#include <string_view>

#include "member/base/executor.h"
#include "member/net/exchange.h"
#include "member/replica/host.h"

namespace quorate::service {

// Serves /health, /livez, /readyz and /version in etcd's formats, and 404 for any other path.
//
// /livez succeeds whenever the loop runs: no state that a member can be in is cured by a restart.
class Probes {
 public:
  // `host` is null while the data directory is being opened. A check fails if no quorum has
  // confirmed it within `patience`.
  Probes(Executor& executor, replica::Host* host, Duration patience)
      : executor_(executor), host_(host), patience_(patience) {}

  void Serve(const std::shared_ptr<net::Exchange>& exchange) const;

 private:
  void ServeHealth(const std::shared_ptr<net::Exchange>& exchange) const;
  void ServeReadiness(const std::shared_ptr<net::Exchange>& exchange) const;

  absl::Status CheckServing() const;
  absl::Status CheckIntact() const;
  absl::Status CheckVoter() const;
  // Calls `done` with the verdict and perhaps once more, which a closed exchange makes harmless.
  void CheckQuorum(const std::function<void(absl::Status)>& done) const;

  Executor& executor_;
  replica::Host* host_;
  const Duration patience_;
};

}  // namespace quorate::service
