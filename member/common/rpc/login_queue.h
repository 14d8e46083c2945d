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

// Lets logins through a few at a time, because each costs a password hash and needs no credentials.
//
// Addresses take turns, and so do the connections of one address, so a flood delays mostly itself.
// A login waits for as long as its caller does, within the bounds below. Past them it gets `too
// many requests`.
class LoginQueue {
 public:
  using Start = absl::AnyInvocable<void(std::unique_ptr<Call>)>;

  // One more costs the newest login of the longest line its place.
  static constexpr size_t kMaxWaiting = 2048;
  static constexpr Duration kMaxWait = std::chrono::minutes(5);

  explicit LoginQueue(Executor& executor) : executor_(executor) {}

  // Passes `call` to `start` in its turn, unless its client has gone by then.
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
    std::map<const net::Remote*, std::deque<Waiting>> connections;
    const net::Remote* served_last = nullptr;
    size_t waiting = 0;
  };

  using Sources = std::map<std::string, Source>;

  void StartWaiting();
  // A login has been taken out of that connection's line.
  void OnRemoved(Sources::iterator source, const net::Remote* connection);
  Waiting TakeNext();
  void RejectNewestOfLongestQueue();
  void OnFinished(uint64_t started_at_tick);
  void TickLater();
  void Expire();

  Executor& executor_;
  // By IP address. Nothing in it is empty.
  Sources sources_;
  std::string served_last_;
  size_t waiting_ = 0;
  int running_ = 0;
  // How long the last login took once it had its turn.
  uint64_t ticks_to_serve_ = 0;
  uint64_t ticks_ = 0;
  bool tick_due_ = false;
  net::Lifetime lifetime_;
};

}  // namespace quorate::rpc
