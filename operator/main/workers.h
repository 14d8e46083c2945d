#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "member/common/base/clock.h"
#include "operator/kube/kinds.h"

namespace quorate::main {

// A thread for each cluster, so that a cluster that is stuck in a call does not block the others.
// The threads sleep nearly all the time.
class Workers {
 public:
  // One pass over a cluster. It returns how long to sleep unless the cluster is woken.
  using Pass = std::function<Duration()>;
  // Called on the new thread. `wake` may be called until the pass is destroyed. If this or the pass
  // throws, or a QUORATE_CHECK fails in them, the thread backs off and calls this again.
  using Start = std::function<Pass(const kube::Key& key, const std::string& uid,
                                   std::stop_token stop, std::function<void()> wake)>;

  Workers();
  ~Workers();

  // Starts and stops threads until there is one for each of `clusters`, which maps to UIDs. Does
  // not wait for the threads that it stops. Call it and StopAll from one thread.
  void Sync(const std::map<kube::Key, std::string>& clusters, const Start& start);

  // Returns when every thread has ended.
  void StopAll();

  // Any thread may call these. Wakes that come during a pass lead to one more pass.
  void Wake(const kube::Key& cluster);
  void WakeAll();

 private:
  class Worker;

  std::mutex mutex_;
  std::map<kube::Key, std::unique_ptr<Worker>> running_;
  std::vector<std::unique_ptr<Worker>> stopping_;
};

// Lets one thread sleep until another thread notifies it.
class Wakeup {
 public:
  void Notify();
  // Returns at once if Notify was called since the last return.
  void Sleep(Duration longest, const std::stop_token& stop);

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool notified_ = false;
};

}  // namespace quorate::main
