// Random joins, leaves, expiries and failures. QUORATE_SEED is the first seed, and QUORATE_SEEDS is
// how many to run.
#include <gmock/gmock.h>

#include "tests/member/proxy/harness.h"
#include "tests/support/seeds.h"

namespace quorate::proxy {
namespace {

using namespace std::chrono_literals;
using View = CheckingClient::View;

// Counts the watchers' outcomes, so that a run in which little happened does not pass.
using Tally = std::map<std::string, int>;

class Simulation {
 public:
  explicit Simulation(uint64_t seed)
      : harness_(
            {.seed = seed,
             .auth = seed % 4 != 0,
             .credential = seed % 4 != 1,
             .quorate = seed % 4 == 2,
             .hub = {.watch_buffer_bytes = 1000, .total_bytes = seed % 3 == 0 ? 8000U : 1 << 20}}) {
  }

  Tally Run() {
    for (int step = 0; step < 500 && !testing::Test::HasFailure(); ++step) {
      Act();
      harness_.time.RunFor(dice_.Between(0ms, 60ms));
      CheckPermissions();
    }
    Settle();
    while (!harness_.clients.empty()) Leave(harness_.clients.front());
    harness_.time.RunFor(200ms);
    EXPECT_EQ(cluster_.watch_count(), 0) << "a watch outlived its watchers";
    return tally_;
  }

 private:
  static constexpr std::array kKeys = {"a", "b", "c"};
  // Eve never has a permission.
  static constexpr std::array kUsers = {"alice", "alice", "bob", "bob", "eve"};

  void Act() {
    if (dice_.Chance(0.7))
      cluster_.Write({dice_.Pick(kKeys), dice_.Pick(kKeys)}, dice_.Chance(0.2));
    if (dice_.Chance(0.1)) Join();
    if (dice_.Chance(0.01)) cluster_.KillMember(dice_.Between(0s, 2s), dice_.Below(10));
    if (dice_.Chance(0.01)) cluster_.Compact(cluster_.revision() - dice_.Below(100));
    if (dice_.Chance(0.02)) cluster_.SendPeriodicProgress();
    if (dice_.Chance(0.005)) cluster_.leaderless = !cluster_.leaderless;
    if (dice_.Chance(0.005)) cluster_.Permit("bob", dice_.Pick(kKeys));
    if (harness_.clients.empty()) return;
    CheckingClient& client = dice_.Pick(harness_.clients);
    if (dice_.Chance(0.3)) client.Allow(dice_.Chance(0.5) ? dice_.Below(1000) : INT64_MAX);
    if (dice_.Chance(0.1)) client.RequestProgress();
    if (dice_.Chance(0.03)) client.Watch(RandomRequest());
    const View& view = dice_.Pick(client.views());
    if (dice_.Chance(0.02) && view.id >= 0 && !view.ended() && !asked_to_end_.contains(&view)) {
      Cancel(client, view);
    }
    if (dice_.Chance(0.04)) Leave(client);
  }

  // Only where the request is served at once, so that it crosses no other cancellation.
  void Cancel(CheckingClient& client, const View& view) {
    if (std::ranges::any_of(client.views(), [](const View& v) { return v.id < 0 && !v.ended(); })) {
      return;
    }
    client.Allow(INT64_MAX);
    asked_to_end_.insert(&view);
    client.Cancel(view);
  }

  void Join() {
    const bool at_member = dice_.Chance(0.2);
    CheckingClient& client = harness_.Connect(dice_.Pick(kUsers), at_member);
    if (!cluster_.auth || client.known()) sharing_.insert(&client);
    for (int count = 1 + dice_.Below(3); count > 0; --count) client.Watch(RandomRequest());
  }

  etcdserverpb::WatchCreateRequest RandomRequest() {
    etcdserverpb::WatchCreateRequest request;
    request.set_key(dice_.Pick(kKeys));
    if (dice_.Chance(0.3)) request.set_range_end("z");
    if (dice_.Chance(0.4)) {
      request.set_start_revision(std::max<Revision>(1, cluster_.revision() + 5 - dice_.Below(80)));
    }
    request.set_prev_kv(dice_.Chance(0.3));
    request.set_progress_notify(dice_.Chance(0.3));
    if (dice_.Chance(0.1)) request.add_filters(etcdserverpb::WatchCreateRequest::NOPUT);
    return request;
  }

  void CheckPermissions() {
    for (const CheckingClient& client : harness_.clients) {
      for (const View& view : client.views()) {
        const auto [since, is_new] = last_permitted_.try_emplace(&view, harness_.time.Now());
        if (cluster_.MayRead(client.user(), view.request.key())) {
          since->second = harness_.time.Now();
          continue;
        }
        ever_denied_.insert(&view);
        if (client.user() == "eve") {
          EXPECT_LT(view.id, 0) << "a user with no permission has a watcher";
        } else if (sharing_.contains(&client)) {
          EXPECT_LE(view.last_event_at, since->second + kTrustTime + 100ms);
        }
      }
    }
  }

  // Each way to end must have had its cause.
  void Account(const CheckingClient& client, const View& view) {
    tally_["events"] += view.events;
    if (!view.ended()) return;
    const absl::Status reason = ParseCancelReason(view.end->cancel_reason());
    if (const Revision compacted = view.end->compact_revision()) {
      ++tally_["compacted"];
      EXPECT_LT(view.next, compacted);
      EXPECT_LE(compacted, cluster_.compacted());
    } else if (reason == errors::InvalidToken()) {
      ++tally_["told to log in"];
      const bool compacted_start = view.request.start_revision() != 0 && view.events == 0 &&
                                   view.next < cluster_.compacted();
      EXPECT_TRUE(view.id < 0 || !sharing_.contains(&client) || compacted_start)
          << "a shared watch ended with a token";
    } else if (reason == errors::PermissionDenied()) {
      ++tally_["denied"];
      EXPECT_TRUE(ever_denied_.contains(&view));
    } else {
      EXPECT_TRUE(asked_to_end_.contains(&view)) << view.end->ShortDebugString();
    }
  }

  void Leave(const CheckingClient& client) {
    for (const View& view : client.views()) {
      Account(client, view);
      last_permitted_.erase(&view);
      ever_denied_.erase(&view);
      asked_to_end_.erase(&view);
    }
    sharing_.erase(&client);
    harness_.clients.remove_if([&](const CheckingClient& each) { return &each == &client; });
  }

  void Settle() {
    cluster_.leaderless = false;
    for (CheckingClient& client : harness_.clients) client.Allow(INT64_MAX);
    for (int round = 0; round < 8; ++round) {
      cluster_.Write({kKeys.begin(), kKeys.end()}, /*deleted=*/round % 2 == 1);
      harness_.time.RunFor(1s);
      CheckPermissions();
    }
    // The others have had their error.
    for (auto next = harness_.clients.begin(); next != harness_.clients.end();) {
      CheckingClient& client = *next++;
      client.outcome().ok() ? client.RequestProgress() : Leave(client);
    }
    harness_.time.RunFor(2s);
    std::set<std::string> shared_ranges;
    size_t own_watches = 0;
    for (const CheckingClient& client : harness_.clients) {
      for (const View& view : client.views()) {
        if (view.ended()) continue;
        CheckServed(client, view);
        const auto& request = view.request;
        if (sharing_.contains(&client)) {
          shared_ranges.insert(
              fmt::format("{} {} {}", request.key(), request.range_end(),
                          request.progress_notify() && request.filters_size() > 0));
        } else {
          ++own_watches;
        }
      }
    }
    EXPECT_EQ(cluster_.watch_count(), shared_ranges.size() + own_watches);
  }

  void CheckServed(const CheckingClient& client, const View& view) {
    ++tally_[sharing_.contains(&client) ? "served, shared" : "served, own watch"];
    ASSERT_GE(view.id, 0) << "a watcher was never answered";
    ASSERT_EQ(client.NextMissingEvent(view), nullptr)
        << "a watcher has neither its events nor an error";
    ASSERT_FALSE(client.progress().empty());
    EXPECT_EQ(client.progress().back(), cluster_.revision());
    EXPECT_TRUE(!sharing_.contains(&client) || cluster_.MayRead(client.user(), view.request.key()));
  }

  Harness harness_;
  machines::SeededRandom& dice_ = harness_.dice;
  ModelCluster& cluster_ = harness_.cluster;
  // The clients whose watchers the proxy must share.
  std::set<const CheckingClient*> sharing_;
  std::map<const View*, Instant> last_permitted_;
  std::set<const View*> ever_denied_;
  std::set<const View*> asked_to_end_;
  Tally tally_;
};

TEST(ProxySimulation, NoWatcherIsLeftWithNeitherEventsNorAnError) {
  const uint64_t first = FromEnvironment("QUORATE_SEED", 1);
  const uint64_t count = FromEnvironment("QUORATE_SEEDS", 100);
  Tally total;
  for (uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("replay with: QUORATE_SEED={} QUORATE_SEEDS=1", seed));
    for (const auto& [outcome, number] : Simulation(seed).Run()) total[outcome] += number;
  }
  for (const auto& [outcome, number] : total) fmt::print("{}: {}\n", outcome, number);
  if (count < 100 || HasFailure()) return;
  for (const char* outcome :
       {"served, shared", "served, own watch", "compacted", "told to log in", "denied"}) {
    EXPECT_GT(total[outcome], count) << outcome;
  }
}

TEST(ProxySimulation, ASeedReplaysExactly) {
  EXPECT_EQ(Simulation(7).Run(), Simulation(7).Run());
  EXPECT_NE(Simulation(7).Run(), Simulation(11).Run());
}

}  // namespace
}  // namespace quorate::proxy
