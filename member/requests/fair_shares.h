#pragma once

#include <absl/container/node_hash_map.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"

namespace quorate::requests {

// Decides whether a user may begin another request on this member. No I/O.
//
// A user may hold four times what is still free of the member's queues. So one user gets four
// fifths of them, several get equal shares, and some room is always left for a user who holds
// little. This is the dynamic threshold with which switches share their buffers.
class FairShares {
 public:
  // The shortest of the member's queues, and the shortest of those that all requests pass.
  static constexpr uint64_t kSharedCalls = 4096;
  static constexpr uint64_t kCallsAlone = 16384;

  struct Load {
    uint64_t calls = 0;
    uint64_t bytes = 0;
  };

  struct Account {
    Load held;
    // When the requests that the quota has admitted are paid for. Deletes have their own budget.
    Instant paid_at;
    Instant deletes_paid_at;
  };

  struct Request {
    std::string_view user;
    uint64_t bytes = 0;
    // The user's quota of requests per second, or zero.
    uint64_t rate = 0;
    bool deletes = false;
    // It is meant to wait, as a lock is, and so takes no share.
    bool waits = false;
  };

  explicit FairShares(uint64_t queue_bytes) : queue_bytes_(queue_bytes) {}

  // If the result is not null, pass it to End when the request has been answered.
  absl::StatusOr<Account*> Begin(const Request& request, Instant now);
  void End(Account& account, uint64_t bytes);

 private:
  bool HasShareLeft(const Account& account, uint64_t bytes, Instant now) const;
  void ForgetIdle(Instant now);

  const uint64_t queue_bytes_;
  absl::node_hash_map<std::string, Account> accounts_;
  size_t forget_at_size_ = 1024;
  Load total_;
  // Only compared.
  const Account* last_caller_ = nullptr;
  Instant shared_until_;
};

}  // namespace quorate::requests
