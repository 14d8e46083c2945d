#include "member/replica/space/quota_enforcer.h"

#include <algorithm>

#include "member/common/base/errors.h"
#include "member/raft/membership.h"

namespace quorate::replica {
namespace {

constexpr size_t kMaxQuotaWaiters = 16384;
constexpr uint64_t kMaxQuotaWaitingBytes = 64 << 20;

}  // namespace

void QuotaEnforcer::Tick() {
  const store::Store& store = *context_.store;
  const int64_t quota = std::max<int64_t>(context_.options.quota_bytes, -1);
  recorded_ = store.format() >= 2 && store.quotas().Of(context_.self) == quota;
  Advance();
  if (recorded_ || recording_ || store.format() < 2 || !context_.has_leader()) return;
  if (raft::FindMember(store.configuration(), context_.self) == nullptr) return;
  api::Command command = OwnCommand();
  command.mutable_set_quota()->set_member(Raw(context_.self));
  command.mutable_set_quota()->set_bytes(quota);
  recording_ = true;
  proposals_.Add(std::move(command), [this](const auto&) { recording_ = false; });
}

int64_t QuotaEnforcer::EffectiveBytes() const {
  const int64_t own = context_.options.quota_bytes;
  const std::optional<uint64_t> smallest = context_.store->quotas().smallest();
  if (!smallest) return own;
  return own < 0 ? static_cast<int64_t>(*smallest) : std::min(own, static_cast<int64_t>(*smallest));
}

void QuotaEnforcer::Admit(api::Command command, Reply<api::Result> reply, Proceed proceed) {
  if (store::MaxGrowth(context_.store->history(), command) == 0) {
    return proceed(std::move(command), std::move(reply));
  }
  if (waiters_.size() >= kMaxQuotaWaiters || waiting_bytes_ >= kMaxQuotaWaitingBytes) {
    return reply(errors::TooManyRequests());
  }
  const uint64_t bytes = command.ByteSizeLong();
  waiting_bytes_ += bytes;
  waiters_.push_back({std::move(command), std::move(reply), std::move(proceed), bytes,
                      context_.now + context_.options.request_timeout()});
  Advance();
}

// A write waits only while another write is in progress, and that write calls Advance when it ends.
void QuotaEnforcer::Advance() {
  if (std::exchange(advancing_, true)) return;
  while (!waiters_.empty()) {
    const store::Store& store = *context_.store;
    const api::Command& command = waiters_.front().command;
    const auto quota = static_cast<uint64_t>(context_.options.quota_bytes);
    const uint64_t room = quota - std::min(quota, store.bytes());
    const uint64_t share = room / std::max(store.configuration().members_size(), 1);
    // A write in progress may enlarge a value that this write keeps with `ignore_value`.
    const uint64_t most =
        store::MaxGrowth(store.history(), command, context_.options.max_request_bytes);
    if (context_.halted) {
      TakeFirst().reply(errors::Stopped());
    } else if (context_.now >= waiters_.front().deadline) {
      TakeFirst().reply(errors::NeverProposed());
    } else if (checks_before_proposing() && reserved_bytes_ > 0 &&
               reserved_bytes_ + most >= share) {
      break;
    } else if (checks_before_proposing() && store::MaxGrowth(store.history(), command) >= room) {
      Refuse(TakeFirst().reply);
    } else {
      Start(TakeFirst(), most);
    }
  }
  advancing_ = false;
}

QuotaEnforcer::Waiter QuotaEnforcer::TakeFirst() {
  Waiter first = std::move(waiters_.front());
  waiters_.pop_front();
  waiting_bytes_ -= first.bytes;
  return first;
}

void QuotaEnforcer::Start(Waiter waiter, uint64_t growth) {
  reserved_bytes_ += growth;
  waiter.proceed(std::move(waiter.command), [this, growth, reply = std::move(waiter.reply)](
                                                absl::StatusOr<api::Result> result) mutable {
    reserved_bytes_ -= growth;
    reply(std::move(result));
    Advance();
  });
}

// Responds only after the alarm is raised, so that listing the alarms then shows the cause.
void QuotaEnforcer::Refuse(Reply<api::Result> reply) {
  if (context_.store->alarms().Has(etcdserverpb::NOSPACE)) return reply(errors::NoSpace());
  proposals_.Add(RaiseAlarm(etcdserverpb::NOSPACE, context_.self),
                 [reply = std::move(reply)](const auto&) mutable { reply(errors::NoSpace()); });
}

}  // namespace quorate::replica
