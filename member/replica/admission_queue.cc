#include "member/replica/admission_queue.h"

#include "member/common/base/errors.h"
#include "member/common/base/hash.h"

namespace quorate::replica {
namespace {

constexpr Duration kTimePerStep = std::chrono::milliseconds(10);
constexpr Duration kMaxWait = std::chrono::seconds(5);
// Time for the responses in progress to be sent. It is less than kMaxWait, so that a request that
// can never fit does not cause other requests to be rejected.
constexpr Duration kMaxYieldTime = std::chrono::seconds(2);

// This allows 160 bytes per key for the key index, and a response may use a quarter of the rest.
constexpr uint64_t kResponseBytesPerKey = 40;

}  // namespace

AdmissionQueue::User AdmissionQueue::UserOf(const api::Caller& caller) const {
  return User{Checksum(context_.store->auth().NameOf(caller))};
}

bool AdmissionQueue::HasTime() const { return spent_ < kTimePerStep; }

absl::Status AdmissionQueue::CheckResponseSize(uint64_t bytes) const {
  uint64_t most = context_.options.max_response_bytes;
  const uint64_t least = most / 8;
  if (bytes <= least) return absl::OkStatus();
  const store::History& history = context_.store->history();
  const uint64_t keys = history.index().Count(etcd::KeyRange::From(""), history.revision());
  most -= std::min(keys * kResponseBytesPerKey, most - least);
  if (bytes <= most) return absl::OkStatus();
  return absl::ResourceExhaustedError(fmt::format(
      "the response would take {} MiB or more, and this member's memory limit allows {} MiB "
      "per response; ask for fewer keys at a time, or raise the memory limit",
      (bytes >> 20) + 1, most >> 20));
}

bool AdmissionQueue::HasRoom(uint64_t bytes) const {
  if (yielding_ && bytes > MemoryBudget::kOrdinaryBytes) return false;
  return context_.environment.buffers->HasRoomForResponse(bytes);
}

// The queue needs no limit: each waiter is an RPC, and the server limits the open RPCs.
void AdmissionQueue::Add(User user, uint64_t bytes, Done work) {
  if (HasTime() && HasRoom(bytes)) return Run(work);
  if (context_.halted) return work(errors::Stopped());
  uint64_t& turn = last_turns_[user];
  turn = std::max(turn, served_turn_) + 1;
  waiters_.emplace(turn, Waiter{bytes, context_.now, std::move(work)});
  if (!HasTime()) context_.wake();
}

void AdmissionQueue::Run(Done& work) {
  const Clock& clock = context_.environment.clock;
  const Instant start = clock.Now();
  work(absl::OkStatus());
  spent_ += clock.Now() - start;
}

// Waiters that lack only memory are checked again in the next step, at the latest on the next tick.
void AdmissionQueue::Advance() {
  spent_ = {};
  // Work may add waiters, or halt the replica.
  auto waiting = std::exchange(waiters_, {});
  bool skipped_one = false;
  for (auto next = waiting.begin(); next != waiting.end() && !context_.halted;) {
    auto& [turn, waiter] = *next;
    const Duration waited = context_.now - waiter.arrival;
    yielding_ = skipped_one && waited < kMaxYieldTime;
    if (waited >= kMaxWait) {
      waiter.work(errors::TooManyRequests());
    } else if (!HasTime()) {
      context_.wake();
      break;
    } else if (HasRoom(waiter.bytes)) {
      Run(waiter.work);
    } else {
      skipped_one = true;
      ++next;
      continue;
    }
    if (!skipped_one) served_turn_ = turn;
    next = waiting.erase(next);
  }
  yielding_ = skipped_one;
  waiting.merge(waiters_);
  waiters_ = std::move(waiting);
  if (waiters_.empty()) last_turns_.clear();
  if (context_.halted) FailAll(errors::Stopped());
}

void AdmissionQueue::FailAll(const absl::Status& status) {
  for (auto& [turn, waiter] : std::exchange(waiters_, {})) waiter.work(status);
}

}  // namespace quorate::replica
