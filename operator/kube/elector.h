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
  // Called on the elector's thread when leadership is gained or lost, but not when the Lease is
  // released. It must not block. A loss can be reported late, so check StillLeader() before each
  // action.
  std::function<void(bool leading)> on_change;
};

// Runs leader election on its own thread until it is destroyed. After losing the Lease, it tries to
// acquire it again. It needs permission to get, create and update the Lease.
//
// A Lease does not fence: a process can be paused between its check and its action. So each action
// must also be conditional on a resourceVersion, a UID or a configuration index.
class Elector {
 public:
  // Starts the thread. The client's `may_write` and `stop` are ignored. `clock` must outlive the
  // elector.
  Elector(const Client& client, const Clock& clock, ElectorOptions options);
  Elector(const Elector&) = delete;
  Elector& operator=(const Elector&) = delete;

  // Releases the Lease, so that the next leader need not wait. Finish all actions first.
  ~Elector();

  // Check this before each action, from any thread. It uses only the local clock and does no I/O,
  // so it becomes false in time even if the process was paused or the server is unreachable.
  bool StillLeader() const;

 private:
  void Run(const std::stop_token& stop);
  absl::Status TryAcquire(const Client& client);
  absl::Status Release() const;
  void Notify();

  const Client client_;
  const Clock& clock_;
  const ElectorOptions options_;
  bool notified_ = false;  // The last value passed to on_change.

  mutable std::mutex mutex_;
  Election election_;

  std::jthread thread_;
};

}  // namespace quorate::kube
