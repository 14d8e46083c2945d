#pragma once

#include <functional>
#include <future>
#include <thread>

#include "member/common/net/event_loop.h"
#include "tests/support/eventually.h"

namespace quorate {

// An event loop on a thread of its own, so that the test's thread can block as a client. Call Stop
// before destroying what runs on the loop.
class LoopThread {
 public:
  ~LoopThread() { Stop(); }

  net::EventLoop& loop() { return loop_; }

  // Calls `function` on the loop, and waits for its result.
  template <typename Function>
  auto Run(Function function) {
    std::packaged_task task(std::move(function));
    auto result = task.get_future();
    loop_.Post(std::move(task));
    return result.get();
  }

  // Waits until `condition`, which is evaluated on the loop, holds.
  [[nodiscard]] bool Await(const std::function<bool()>& condition) {
    return Eventually([&] { return Run([&] { return condition(); }); });
  }

  void Stop() {
    if (!thread_.joinable()) return;
    Run([this] { loop_.Stop(); });
    thread_.join();
  }

 private:
  net::EventLoop loop_;
  std::thread thread_{[this] { loop_.Run(); }};
};

}  // namespace quorate
