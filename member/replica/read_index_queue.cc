#include "member/replica/read_index_queue.h"

#include "member/common/base/check.h"
#include "member/common/base/errors.h"

namespace quorate::replica {
namespace {

constexpr size_t kMaxWaiters = 65536;
// Each waiter may do a little work, and one round can release them all.
constexpr Duration kMaxReleaseTime = std::chrono::milliseconds(25);

}  // namespace

// Round numbers start at random, so that a reply from before a restart confirms no new round.
ReadIndexQueue::ReadIndexQueue(Context& context)
    : context_(context),
      started_round_(context.environment.random.Next() / 2),
      confirmed_round_(started_round_) {}

void ReadIndexQueue::Add(Done done) {
  if (waiters_.size() >= kMaxWaiters) return done(errors::TooManyRequests());
  waiters_.push_back({.round = started_round_ + 1,
                      .deadline = context_.now + context_.options.request_timeout(),
                      .done = std::move(done)});
  context_.wake();
}

void ReadIndexQueue::Flush() {
  if (waiters_.empty() || waiters_.back().round <= confirmed_round_) return;
  if (!context_.has_leader()) {
    asked_in_ = {};
    return;
  }
  if (started_round_ == confirmed_round_) {
    ++started_round_;
  } else if (asked_in_ == context_.core.term() && context_.now < ask_again_at_) {
    return;
  } else {
    ++context_.stats.slow_reads;
  }
  asked_in_ = context_.core.term();
  ask_again_at_ = context_.now + 2 * context_.options.heartbeat_interval;
  context_.core.RequestRead(started_round_);
}

void ReadIndexQueue::OnConfirmed(const raft::ConfirmedRead& read) {
  if (read.id != started_round_ || read.id == confirmed_round_) return;
  confirmed_round_ = read.id;
  for (Waiter& waiter : waiters_) {
    if (waiter.round == read.id) waiter.index = read.index;
  }
  if (!waiters_.empty() && waiters_.back().round > confirmed_round_) context_.wake();
}

void ReadIndexQueue::Release() {
  const auto ready = [this] {
    return !waiters_.empty() && waiters_.front().round <= confirmed_round_ &&
           waiters_.front().index <= context_.applied();
  };
  if (!ready()) return;
  const Clock& clock = context_.environment.clock;
  const Instant end = clock.Now() + kMaxReleaseTime;
  do {
    const Waiter& first = waiters_.front();
    QUORATE_CHECK(first.index && *first.index <= context_.applied(),
                  "releasing a read before its ReadIndex is applied: round={} index={} applied={}",
                  first.round, Raw(first.index.value_or(LogIndex{})), Raw(context_.applied()));
    FinishFirst(absl::OkStatus());
  } while (ready() && clock.Now() < end);
  if (ready()) context_.wake();
}

void ReadIndexQueue::Expire() {
  while (!waiters_.empty() && waiters_.front().deadline <= context_.now) {
    ++context_.stats.reads_failed;
    FinishFirst(errors::TimedOut());
  }
}

void ReadIndexQueue::FailAll(const absl::Status& status) {
  while (!waiters_.empty()) FinishFirst(status);
}

void ReadIndexQueue::FinishFirst(const absl::Status& status) {
  Done done = std::move(waiters_.front().done);
  waiters_.pop_front();
  done(status);
}

}  // namespace quorate::replica
