#pragma once

#include <functional>
#include <initializer_list>
#include <memory>

#include "member/common/base/executor.h"

namespace quorate::net {

// The loop that sockets and the replica share. It works in turns: all input that is ready, then
// the deferred tasks, then one write to each socket that has output.
//
// Use it from one thread, and destroy it after everything that was given a reference to it.
class EventLoop final : public Executor {
 public:
  EventLoop();
  ~EventLoop() override;

  // Runs until Stop. It then waits for the work that the worker queues have begun, and destroys
  // every other task. A loop runs once.
  void Run();
  void Stop();

  void Defer(Task task) override;
  void After(Duration delay, Task task) override;
  void Offload(WorkerQueue queue, Task work, Task done) override;

  // Runs `task` after this turn's deferred tasks, and so after whatever they write.
  void AtEndOfTurn(Task task);

  // Runs `work` on a thread of its own, and then `done` on the loop. The loop does not wait for it
  // when it ends, so both must own what they touch and be safe to destroy on that thread.
  void OffloadDetached(Task work, Task done);

  // Runs `task` on the loop. Unlike the other methods, any thread may call it.
  void Post(Task task);

  // Calls `handler` on the loop each time the process gets one of `signals`. Call it once.
  void OnSignals(std::initializer_list<int> signals, std::function<void()> handler);

 private:
  friend class Poller;
  class State;
  std::unique_ptr<State> state_;
};

// Tells when a file descriptor is ready. Each task runs once, or never if the poller is destroyed
// first. Destroy the poller before the descriptor is closed.
class Poller {
 public:
  Poller(EventLoop& loop, int descriptor);
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  ~Poller();

  void WhenReadable(Task task);
  void WhenWritable(Task task);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace quorate::net
