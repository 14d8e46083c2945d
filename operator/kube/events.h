#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <thread>

#include "member/common/base/clock.h"
#include "operator/kube/client.h"

namespace quorate::kube {

struct Event {
  // The object that the Event is about. `kubectl describe` finds Events by its UID.
  Kind kind;
  Key key;
  std::string uid;

  bool warning = false;
  std::string reason;  // Why, in UpperCamelCase: "MemberDismissed".
  std::string action;  // What was done or tried: "Promote".
  std::string note;    // For people. Cut to the 1 KiB that Kubernetes allows.
};

// Writes events.k8s.io/v1 Events from its own thread, on a best-effort basis. If a write fails or
// the queue is full, the Event is logged and dropped. The recorder needs only `create` on events.
class EventRecorder {
 public:
  static constexpr size_t kQueueLimit = 1000;

  // `controller` is a name such as "quorate.io/operator", and `instance` the pod's name. `clock`
  // must outlive the recorder. Events that are still queued at its destruction are dropped.
  EventRecorder(const Client& client, const Clock& clock, std::string controller,
                std::string instance);

  // Does not block. Any thread may call it.
  void Record(const Event& event);

 private:
  void Run(const std::stop_token& stop);
  Object Next(const std::stop_token& stop);

  const Client client_;
  const Clock& clock_;
  const std::string controller_;
  const std::string instance_;

  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::deque<Object> queue_;

  std::jthread thread_;
};

}  // namespace quorate::kube
