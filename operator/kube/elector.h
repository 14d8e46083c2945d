#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "member/common/base/clock.h"
#include "operator/kube/client.h"
#include "operator/kube/election.h"

namespace quorate::kube {

struct ElectorOptions {
  Key lease;
  // Unique to this process, such as the pod's name and a random suffix.
  std::string identity;
  ElectionTimings timings;
  // Called on the elector's thread when leadership is gained or lost, but not for the release. It
  // must not block. News of a loss can be late, so only StillLeader() permits an act.
  std::function<void(bool leading)> on_change;
};

// Competes for a Lease, on a thread of its own, until it is destroyed. One that loses the Lease
// goes on competing. It needs get, create and update on the Lease.
//
// A Lease does not fence: a process can be paused between its check and its act. So each act must
// also be conditional, on a resourceVersion, a UID or a configuration index.
class Elector {
 public:
  // Starts at once. It ignores the client's `may_write` and `stop`. `clock` must outlive it.
  Elector(const Client& client, const Clock& clock, ElectorOptions options);
  Elector(const Elector&) = delete;
  Elector& operator=(const Elector&) = delete;

  // Releases the Lease, so that a successor need not wait. Finish all acts first.
  ~Elector();

  // Ask before each act, from any thread. It is judged on the local clock and does no I/O, so it
  // turns false in time even if the process was paused or the server is out of reach.
  bool StillLeader() const;

 private:
  void Run(const std::stop_token& stop);
  absl::Status Compete(const Client& client);
  absl::Status Release() const;
  void Announce();

  const Client client_;
  const Clock& clock_;
  const ElectorOptions options_;
  bool announced_ = false;  // What on_change last heard.

  mutable std::mutex mutex_;
  Election election_;

  std::jthread thread_;
};

}  // namespace quorate::kube
