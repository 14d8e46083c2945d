#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "member/common/base/executor.h"

namespace quorate::net {

// A thread that runs tasks in order. Destroying it waits for the task that has begun, and drops
// the rest.
class Worker {
 public:
  Worker();
  ~Worker();

  void Add(Task task);

 private:
  void Run();
  // Waits for a task. Null means stop.
  Task Next();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace quorate::net
