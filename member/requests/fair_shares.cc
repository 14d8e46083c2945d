#include "member/requests/fair_shares.h"

#include "member/common/base/errors.h"
#include "member/common/base/escape.h"
#include "member/common/etcd/roles.h"

namespace quorate::requests {
namespace {

constexpr uint64_t kTimesTheFreeRoom = 4;
constexpr Duration kBurst = std::chrono::seconds(1);
// A member counts as shared for this long after two users have called it.
constexpr Duration kSharedFor = std::chrono::minutes(1);

bool IsWithinShare(uint64_t own, uint64_t total, uint64_t capacity) {
  return total < capacity && own <= kTimesTheFreeRoom * (capacity - total);
}

}  // namespace

absl::StatusOr<FairShares::Account*> FairShares::Begin(const Request& request, Instant now) {
  if (accounts_.size() >= forget_at_size_) ForgetIdle(now);
  Account& account = accounts_[AbslView(request.user)];
  const Account* before = std::exchange(last_caller_, &account);
  if (before != nullptr && before != &account) shared_until_ = now + kSharedFor;

  Instant& paid_at = request.deletes ? account.deletes_paid_at : account.paid_at;
  const Instant next_paid_at =
      request.rate == 0 ? now
                        : std::max(paid_at, now) + kBurst / static_cast<int64_t>(request.rate);
  if (next_paid_at > now + kBurst) {
    return absl::ResourceExhaustedError(
        fmt::format("etcdserver: quota exceeded: the user {} may make {} requests per second",
                    Escaped(request.user), request.rate));
  }
  if (!request.waits && request.user != etcd::kRoot && !HasShareLeft(account, request.bytes, now)) {
    return errors::TooManyRequests();
  }
  paid_at = next_paid_at;
  if (request.waits) return nullptr;
  for (Load* load : {&account.held, &total_}) {
    ++load->calls;
    load->bytes += request.bytes;
  }
  return &account;
}

void FairShares::End(Account& account, uint64_t bytes) {
  for (Load* load : {&account.held, &total_}) {
    --load->calls;
    load->bytes -= bytes;
  }
}

// A user's only request may be larger than any share.
bool FairShares::HasShareLeft(const Account& account, uint64_t bytes, Instant now) const {
  const uint64_t calls = now < shared_until_ ? kSharedCalls : kCallsAlone;
  if (account.held.calls == 0) return true;
  // What a user took while alone must not shut out those who come next.
  const uint64_t others = std::min(total_.calls - account.held.calls, calls - calls / 16);
  return IsWithinShare(account.held.calls, others + account.held.calls, calls) &&
         IsWithinShare(account.held.bytes + bytes, total_.bytes + bytes, queue_bytes_);
}

void FairShares::ForgetIdle(Instant now) {
  absl::erase_if(accounts_, [&](const auto& named) {
    const Account& account = named.second;
    return account.held.calls == 0 && std::max(account.paid_at, account.deletes_paid_at) <= now;
  });
  forget_at_size_ = std::max(forget_at_size_, 2 * accounts_.size());
}

}  // namespace quorate::requests
