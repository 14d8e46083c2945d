// Lock calls that share a lease, and so a key. Lease 1 holds the lock when each test begins.
#include "member/service/concurrency/lock_waiter.h"

#include <absl/strings/str_join.h>

#include "member/requests/kv.h"
#include "member/requests/leases.h"
#include "member/watch/hub.h"
#include "tests/member/service/three_members.h"
#include "tests/support/matchers.h"
#include "tests/support/seeds.h"

namespace quorate::service {
namespace {

class LockCall final : private rpc::Stream {
 public:
  LockCall(watch::Hub& hub, const host::Host& host, int64_t lease)
      : handler_(StartLockWaiter(hub, StreamCaller(host, {}), {"L", lease, std::nullopt}, *this,
                                 [](const Acquisition& /*acquisition*/) {})) {}

  void Cancel() { handler_.reset(); }
  bool waits() const { return handler_ && !outcome_; }
  bool acquired() const { return outcome_ && outcome_->ok(); }

 private:
  void Send(const google::protobuf::Message& /*response*/) override {}
  void SendEncoded(std::initializer_list<std::string_view> /*parts*/) override {}
  void SendPiece(std::string_view /*piece*/, size_t /*offset*/, size_t /*size*/) override {}
  bool congested() const override { return false; }
  void HoldInput(bool /*hold*/) override {}
  void Finish(const absl::Status& status) override { outcome_ = status; }

  std::optional<absl::Status> outcome_;
  std::unique_ptr<rpc::StreamHandler> handler_;
};

class LockQueue {
 public:
  explicit LockQueue(uint32_t format = 2) : members_(WithFormat(format)) {
    for (uint64_t id = 1; id <= 3; ++id) {
      hubs_.try_emplace(id, members_.replica(id), machines::World::kCluster, 0);
      EXPECT_TRUE(members_.Ask(1, requests::GrantLease, fmt::format("ID: {} TTL: 600", id)).ok());
    }
    EXPECT_EQ(members_.replica(3).store().format(), format);
    EXPECT_TRUE(Lock(1, 1).acquired());
  }

  machines::World& world() { return members_.world(); }
  LockCall& Begin(uint64_t member, int64_t lease) {
    return calls_.emplace_back(hubs_.at(member), members_.host(member), lease);
  }
  LockCall& Lock(uint64_t member, int64_t lease) {
    LockCall& call = Begin(member, lease);
    members_.Settle();
    return call;
  }
  void BeginUnlock(int64_t lease) {
    etcdserverpb::DeleteRangeRequest request;
    request.set_key(fmt::format("L/{}", lease));
    requests::DeleteRange(members_.replica(1), {}, request,
                          [](const auto& done) { EXPECT_OK(done); });
  }
  void Unlock(int64_t lease) {
    EXPECT_TRUE(members_.Ask(1, requests::DeleteRange, fmt::format("key: 'L/{}'", lease)).ok());
    members_.Settle();
  }
  void SetAlarm(std::string_view action) {
    api::Command command;
    *command.mutable_alarm() = FromText<etcdserverpb::AlarmRequest>(
        fmt::format("action: {} memberID: 9 alarm: NOSPACE", action));
    members_.replica(1).Propose(std::move(command), [](const auto& done) { EXPECT_OK(done); });
    members_.Settle();
  }
  // The keys in the order of the queue, once every clean-up has had its time.
  std::string Keys() {
    world().RunFor(std::chrono::seconds(10));
    const auto found =
        members_.Ask(1, requests::Range, "key: 'L/' range_end: 'L0' sort_target: CREATE");
    std::vector<std::string> keys;
    for (const mvccpb::KeyValue& kv : found.value().kvs()) keys.push_back(kv.key());
    return absl::StrJoin(keys, " ");
  }

 private:
  static replica::Options WithFormat(uint32_t format) {
    replica::Options options;
    options.format = format;
    return options;
  }

  ThreeMembers members_;
  std::map<uint64_t, watch::Hub> hubs_;
  std::list<LockCall> calls_;
};

TEST(Locks, ALateCleanUpKeepsTheKeyOfARetryThatHoldsOrWaits) {
  for (const bool holds : {true, false}) {
    LockQueue queue;
    LockCall& first = queue.Lock(3, 2);
    const LockCall& other = queue.Lock(1, 3);
    queue.world().Isolate(MemberId{3});
    // Without a leader, the member keeps its clean-up until it has one again.
    queue.world().RunFor(std::chrono::seconds(3));
    first.Cancel();
    if (holds) queue.Unlock(1);
    const LockCall& retry = queue.Lock(2, 2);
    queue.world().Heal();
    EXPECT_EQ(queue.Keys(), holds ? "L/2 L/3" : "L/1 L/2 L/3");
    queue.Unlock(1);
    EXPECT_TRUE(retry.acquired());
    EXPECT_TRUE(other.waits());
  }
}

TEST(Locks, OfTwoCallsEitherMayBeCancelledAndTheOtherKeepsItsPlace) {
  for (const int cancelled : {0, 1}) {
    LockQueue queue;
    LockCall* const calls[] = {&queue.Lock(2, 2), &queue.Lock(3, 2)};
    queue.Lock(1, 3);
    calls[cancelled]->Cancel();
    EXPECT_EQ(queue.Keys(), "L/1 L/2 L/3");
    queue.Unlock(1);
    EXPECT_TRUE(calls[1 - cancelled]->acquired());
    EXPECT_EQ(queue.Keys(), "L/2 L/3");
  }
}

TEST(Locks, AKeyIsDeletedAfterItsLastCallEvenIfItReachesTheHeadMeanwhile) {
  LockQueue queue;
  LockCall* const calls[] = {&queue.Lock(2, 2), &queue.Lock(3, 2)};
  const LockCall& other = queue.Lock(1, 3);
  for (LockCall* call : calls) call->Cancel();
  queue.world().RunFor(std::chrono::milliseconds(300));
  queue.Unlock(1);
  EXPECT_EQ(queue.Keys(), "L/3");
  EXPECT_TRUE(other.acquired());
}

TEST(Locks, ASharedKeyIsDeletedIfItsCallsEndOnlyAtTheirTurn) {
  LockQueue queue;
  LockCall* const calls[] = {&queue.Lock(3, 2), &queue.Lock(3, 2)};
  const LockCall& other = queue.Lock(1, 3);
  queue.world().Isolate(MemberId{3});
  queue.Unlock(1);
  for (LockCall* call : calls) call->Cancel();
  queue.world().Heal();
  queue.Keys();
  EXPECT_EQ(queue.Keys(), "L/3");
  EXPECT_TRUE(other.acquired());
}

TEST(Locks, ASharedKeyStaysIfOneOfItsCallsWinsAtThatTurn) {
  LockQueue queue;
  LockCall& cut_off = queue.Lock(3, 2);
  const LockCall& winner = queue.Lock(2, 2);
  queue.Lock(1, 3);
  queue.world().Isolate(MemberId{3});
  queue.Unlock(1);
  EXPECT_TRUE(winner.acquired());
  cut_off.Cancel();
  queue.world().Heal();
  queue.Keys();
  EXPECT_EQ(queue.Keys(), "L/2 L/3");
}

TEST(Locks, ACleanUpThatNospaceRefusesIsMadeUpFor) {
  for (const bool reaches_head : {false, true}) {
    LockQueue queue;
    LockCall* const calls[] = {&queue.Lock(2, 2), &queue.Lock(3, 2)};
    queue.SetAlarm("ACTIVATE");
    for (LockCall* call : calls) call->Cancel();
    EXPECT_EQ(queue.Keys(), "L/1 L/2");
    reaches_head ? queue.Unlock(1) : queue.SetAlarm("DEACTIVATE");
    EXPECT_EQ(queue.Keys(), reaches_head ? "" : "L/1");
  }
}

TEST(Locks, UnderNospaceCallsThatShareAKeyFailAtTheirTurnAndTheNextWins) {
  LockQueue queue;
  LockCall* const calls[] = {&queue.Lock(2, 2), &queue.Lock(3, 2)};
  const LockCall& next = queue.Lock(1, 3);
  queue.SetAlarm("ACTIVATE");
  queue.Unlock(1);
  for (const LockCall* call : calls) EXPECT_FALSE(call->waits() || call->acquired());
  // The server drops the handler of a call that has ended.
  for (LockCall* call : calls) call->Cancel();
  EXPECT_EQ(queue.Keys(), "L/3");
  EXPECT_TRUE(next.acquired());
}

// The calls share a key, and each is cancelled at about the moment of its turn.
TEST(Locks, AKeyThatACallHasWonIsNeverCleanedUp) {
  const int seeds = FromEnvironment("QUORATE_SEEDS", 100);
  for (int seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    machines::SeededRandom dice(seed);
    LockQueue queue;
    std::vector<LockCall*> calls = {&queue.Lock(1 + dice.Below(3), 2)};
    queue.world().conditions.slow_network = 0.2;
    queue.world().conditions.worst_delay = std::chrono::milliseconds(20);
    const uint64_t unlock_at = dice.Below(8);
    for (uint64_t step = 0; step < 8; ++step) {
      if (step == unlock_at) queue.BeginUnlock(1);
      if (dice.Chance(0.3)) calls.push_back(&queue.Begin(1 + dice.Below(3), 2));
      if (dice.Chance(0.5)) calls[dice.Below(calls.size())]->Cancel();
      queue.world().RunFor(dice.Between({}, std::chrono::milliseconds(3)));
    }
    const std::string keys = queue.Keys();
    EXPECT_TRUE(std::ranges::none_of(calls, &LockCall::waits));
    if (std::ranges::any_of(calls, &LockCall::acquired)) {
      EXPECT_EQ(keys, "L/2");
    }
  }
}

TEST(Locks, ACallThatIsCancelledAsItJoinsGivesUpOnlyALockOfItsOwn) {
  LockQueue queue;
  queue.Begin(2, 1).Cancel();
  EXPECT_EQ(queue.Keys(), "L/1");
  queue.Unlock(1);
  queue.Begin(2, 2).Cancel();
  EXPECT_EQ(queue.Keys(), "");
}

// An older member grants the lock to a retry without a write, so this test needs no call for that
// retry.
TEST(Locks, AmongOlderMembersTheKeyAtTheHeadIsNeverCleanedUp) {
  LockQueue queue(/*format=*/1);
  LockCall& first = queue.Lock(3, 2);
  queue.Lock(2, 3).Cancel();
  queue.world().Isolate(MemberId{3});
  queue.world().RunFor(std::chrono::seconds(3));
  first.Cancel();
  queue.Unlock(1);
  queue.world().Heal();
  EXPECT_EQ(queue.Keys(), "L/2");
}

TEST(Locks, AKeyExistsExactlyWhileSomeCallWaits) {
  const int seeds = FromEnvironment("QUORATE_SEEDS", 20);
  for (int seed = 1; seed <= seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    machines::SeededRandom dice(seed);
    LockQueue queue;
    queue.world().conditions.slow_network = 0.1;
    queue.world().conditions.worst_delay = std::chrono::milliseconds(20);
    std::vector<LockCall*> waiting;
    for (int step = 0; step < 40; ++step) {
      if (waiting.empty() || dice.Chance(0.4)) {
        waiting.push_back(&queue.Begin(1 + dice.Below(3), 2));
      } else {
        const auto cancelled_call = waiting.begin() + dice.Below(waiting.size());
        (*cancelled_call)->Cancel();
        waiting.erase(cancelled_call);
      }
      queue.world().RunFor(dice.Between({}, std::chrono::milliseconds(5)));
    }
    EXPECT_EQ(queue.Keys(), waiting.empty() ? "L/1" : "L/1 L/2");
    for (LockCall* call : waiting) {
      EXPECT_TRUE(call->waits());
      call->Cancel();
    }
    EXPECT_EQ(queue.Keys(), "L/1");
  }
}

}  // namespace
}  // namespace quorate::service
