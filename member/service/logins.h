#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "member/base/executor.h"
#include "member/net/exchange.h"
#include "member/net/lifetime.h"
#include "member/service/router.h"

namespace quorate::service {

// Lets logins through a few at a time, because each costs a password hash and needs no credentials.
//
// Addresses take turns, and so do the connections of one address, so a flood delays mostly itself.
// A login that has not had its turn in a few seconds gets `too many requests`.
class Logins {
 public:
  using Start = absl::AnyInvocable<void(std::unique_ptr<Call>)>;

  explicit Logins(Executor& executor) : executor_(executor) {}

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
  };

  void StartSome();
  Waiting TakeNext();
  void OnFinished();
  void TickLater();
  void Expire();

  Executor& executor_;
  // By IP address. Nothing in it is empty.
  std::map<std::string, Source> sources_;
  std::string served_last_;
  int running_ = 0;
  uint64_t ticks_ = 0;
  bool tick_due_ = false;
  net::Lifetime lifetime_;
};

}  // namespace quorate::service
