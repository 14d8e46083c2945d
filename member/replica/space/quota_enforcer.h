#pragma once

#include <deque>

#include "member/replica/context.h"
#include "member/replica/proposals.h"

namespace quorate::replica {

// Records this member's quota in the replicated state, so that every member enforces it at apply.
//
// Until the quota is recorded, which needs format 2, this class checks the member's writes before
// they are proposed. It counts the writes in progress. It cannot see other members' writes, so its
// own writes may take only this member's share of the remaining space at a time.
class QuotaEnforcer {
 public:
  using Proceed = absl::AnyInvocable<void(api::Command, Reply<api::Result>)>;

  QuotaEnforcer(Context& context, Proposals& proposals)
      : context_(context), proposals_(proposals) {}

  void Tick();

  // The smallest of this member's quota and the recorded quotas. Negative: no quota.
  int64_t EffectiveBytes() const;

  // Whether a write must go through Admit.
  bool checks_before_proposing() const { return !recorded_ && context_.options.quota_bytes >= 0; }
  // Calls `proceed`, immediately if possible, or rejects the write and raises NOSPACE.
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
  // How much the writes in progress may add.
  uint64_t reserved_bytes_ = 0;
  std::deque<Waiter> waiters_;
  uint64_t waiting_bytes_ = 0;
  bool advancing_ = false;
};

}  // namespace quorate::replica
