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

namespace quorate::reconcile {

// A thread for each cluster, so that one that is stuck in a call does not hold up another. The
// threads sleep nearly all the time.
class Workers {
 public:
  // One pass over a cluster. It returns how long to sleep unless the cluster is woken.
  using Pass = std::function<Duration()>;
  // Called on the new thread. `wake` may be called until the pass is destroyed.
  using Start = std::function<Pass(const kube::Key& key, const std::string& uid,
                                   std::stop_token stop, std::function<void()> wake)>;

  Workers();
  ~Workers();

  // Starts and stops threads until there is one for each of `clusters`, which maps to UIDs. It does
  // not wait for those that it stops. Call it and StopAll from one thread.
  void Keep(const std::map<kube::Key, std::string>& clusters, const Start& start);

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

// Lets one thread sleep until another has news for it.
class Alarm {
 public:
  void Ring();
  // Returns at once if it has rung since the last return.
  void Sleep(Duration longest, const std::stop_token& stop);

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool rung_ = false;
};

}  // namespace quorate::reconcile
