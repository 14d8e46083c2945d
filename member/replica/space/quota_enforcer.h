#pragma once

#include <deque>

#include "member/replica/context.h"
#include "member/replica/proposals.h"

namespace quorate::replica {

// Has this member's quota recorded in the state, where every member judges it at apply.
//
// Until then, and so for as long as the cluster writes format 1, it judges this member's writes
// before they are proposed. It counts those that are under way, and since it cannot see other
// members' writes, it lets them take only this member's share of the room at a time.
class QuotaEnforcer {
 public:
  using Proceed = absl::AnyInvocable<void(api::Command, Reply<api::Result>)>;

  QuotaEnforcer(Context& context, Proposals& proposals)
      : context_(context), proposals_(proposals) {}

  void Tick();

  // The smallest of this member's quota and those that are recorded. Negative: none.
  int64_t EffectiveBytes() const;

  // Whether a write must go through Admit.
  bool checks_before_proposing() const { return !recorded_ && context_.options.quota_bytes >= 0; }
  // Calls `proceed`, at once if it can, or refuses the write and raises NOSPACE.
  void Admit(api::Command command, Reply<api::Result> reply, Proceed proceed);

 private:
  struct Waiter {
    api::Command command;
    Reply<api::Result> reply;
    Proceed proceed;
    uint64_t bytes;
    Instant deadline;
  };

  void Advance();
  Waiter TakeFirst();
  void Start(Waiter waiter, uint64_t growth);
  void Refuse(Reply<api::Result> reply);

  Context& context_;
  Proposals& proposals_;
  bool recorded_ = false;
  bool recording_ = false;
  // What the writes that are under way may add.
  uint64_t reserved_bytes_ = 0;
  std::deque<Waiter> waiters_;
  uint64_t waiting_bytes_ = 0;
  bool advancing_ = false;
};

}  // namespace quorate::replica
