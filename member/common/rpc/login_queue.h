#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "member/common/base/executor.h"
#include "member/common/net/exchange.h"
#include "member/common/net/lifetime.h"
#include "member/common/rpc/router.h"

namespace quorate::rpc {

// Runs only a few logins at a time, because each costs a password hash and needs no credentials.
//
// IP addresses are served round-robin, and so are the connections of one address. So a flood of
// logins mostly delays itself. A login waits until its client's deadline, within the limits below.
// Beyond them it gets `too many requests`.
class LoginQueue {
 public:
  using Start = absl::AnyInvocable<void(std::unique_ptr<Call>)>;

  // Beyond this, the newest login of the busiest connection of the busiest address is rejected.
  static constexpr size_t kMaxWaiting = 2048;
  static constexpr Duration kMaxWait = std::chrono::minutes(5);

  explicit LoginQueue(Executor& executor) : executor_(executor) {}

  // Passes `call` to `start` in its turn, unless its client has disconnected by then.
  void Add(std::shared_ptr<net::Exchange> exchange, std::unique_ptr<Call> call, Start start);

 private:
  class Running;

  struct Waiting {
    std::shared_ptr<net::Exchange> exchange;
    std::unique_ptr<Call> call;
    Start start;
    uint64_t expires_at_tick;
  };

  struct Source {
    std::map<const net::ConnectionInfo*, std::deque<Waiting>> connections;
    const net::ConnectionInfo* served_last = nullptr;
    size_t waiting = 0;
  };

  using Sources = std::map<std::string, Source>;

  void StartWaiting();
  // Call it after removing a login from that connection's queue.
  void OnRemoved(Sources::iterator source, const net::ConnectionInfo* connection);
  Waiting TakeNext();
  void RejectNewestOfLongestQueue();
  void OnFinished(uint64_t started_at_tick);
  void TickLater();
  void Expire();

  Executor& executor_;
  // By IP address. No source, and no connection's queue, is empty.
  Sources sources_;
  std::string served_last_;
  size_t waiting_ = 0;
  int running_ = 0;
  // How long the last login took after it had started.
  uint64_t ticks_to_serve_ = 0;
  uint64_t ticks_ = 0;
  bool tick_due_ = false;
  net::LifetimeToken lifetime_;
};

}  // namespace quorate::rpc
