// Stories that chance would seldom tell. The clients check every event on their own.
#include <gmock/gmock.h>

#include "tests/member/proxy/harness.h"

namespace quorate::proxy {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

void WriteFor(Rig& rig, Duration duration, size_t value_bytes = 20) {
  for (const Instant end = rig.time.Now() + duration; rig.time.Now() < end;) {
    rig.cluster.Write({"a"}, /*deleted=*/false, value_bytes);
    rig.time.RunFor(10ms);
  }
  rig.time.RunFor(1s);
}

TEST(ProxyHub, ASlowWatcherIsBoundedAndDelaysNoOther) {
  Rig rig({.hub = {.feed_room = 10'000}});
  CheckingClient& slow = rig.Connect("alice");
  const auto& lagging = slow.Watch("a");
  const auto& keeping_up = rig.Connect("bob").Watch("a");
  rig.time.RunFor(500ms);
  slow.Allow(0);
  WriteFor(rig, 5s, /*value_bytes=*/1000);
  EXPECT_EQ(keeping_up.events, rig.cluster.history().size());
  EXPECT_EQ(lagging.events, 0);
  EXPECT_LT(rig.hub.Count().log_bytes, 50'000);

  slow.Allow(INT64_MAX);
  rig.time.RunFor(5s);
  EXPECT_EQ(lagging.events, keeping_up.events);
  EXPECT_EQ(rig.cluster.watch_count(), 1);
}

TEST(ProxyHub, AWatchThatNobodyReadsHoldsTheMemberBack) {
  Rig rig({.credential = false, .hub = {.feed_room = 10'000}});
  CheckingClient& slow = rig.Connect("alice");
  const auto& view = slow.Watch("a");
  rig.time.RunFor(500ms);
  slow.Allow(0);
  WriteFor(rig, 5s, /*value_bytes=*/1000);
  EXPECT_LT(rig.hub.Count().log_bytes, 70'000);
  slow.Allow(INT64_MAX);
  rig.time.RunFor(5s);
  EXPECT_EQ(view.events, rig.cluster.history().size());
}

TEST(ProxyHub, EventsStopWhileNobodyCanVouchForAWatcher) {
  Rig rig({});
  const auto& view = rig.Connect("alice").Watch("a");
  rig.time.RunFor(500ms);
  rig.cluster.leaderless = true;
  rig.time.RunFor(kTrustTime);
  WriteFor(rig, 100ms);
  EXPECT_EQ(view.events, 0);
  rig.cluster.leaderless = false;
  rig.time.RunFor(2s);
  EXPECT_EQ(view.events, rig.cluster.history().size());
}

TEST(ProxyHub, WatchersAreToldToLogInWhenTheCredentialStopsWorking) {
  Rig rig({});
  const auto& view = rig.Connect("alice").Watch("a");
  rig.time.RunFor(2s);
  rig.cluster.accepts_password = false;
  rig.time.RunFor(3s);
  ASSERT_TRUE(view.ended());
  EXPECT_THAT(view.end->cancel_reason(), HasSubstr("invalid auth token"));

  const auto& again = rig.Connect("alice").Watch("a");
  rig.time.RunFor(500ms);
  EXPECT_EQ(rig.hub.Count().private_feeds, 1);
  rig.cluster.accepts_password = true;
  WriteFor(rig, 4s);
  EXPECT_EQ(rig.hub.Count().private_feeds, 0);
  EXPECT_EQ(again.events, rig.cluster.history().size());
}

TEST(ProxyHub, ARangeThatTheCredentialMayNotReadIsWatchedOnTheCallersToken) {
  Rig rig({});
  rig.cluster.Permit("proxy", "b");
  const auto& view = rig.Connect("alice").Watch("a");
  rig.time.RunFor(500ms);
  WriteFor(rig, 3s);
  EXPECT_EQ(view.events, rig.cluster.history().size());
  EXPECT_EQ(rig.hub.Count().private_feeds, 1);
}

TEST(ProxyHub, NothingWrittenAfterAccessEndsReachesASharedWatcher) {
  for (const bool by_password : {true, false}) {
    Rig rig({.quorate = true});
    const auto& ended = rig.Connect("alice").Watch("a");
    const auto& other = rig.Connect("bob").Watch("a");
    rig.time.RunFor(500ms);
    WriteFor(rig, 1s);
    const size_t before = rig.cluster.history().size();
    by_password ? rig.cluster.ChangePassword("alice") : rig.cluster.Permit("alice", "b");
    WriteFor(rig, 2s);
    ASSERT_TRUE(ended.ended());
    EXPECT_THAT(ended.end->cancel_reason(),
                HasSubstr(by_password ? "invalid auth token" : "permission denied"));
    EXPECT_EQ(ended.events, before);
    EXPECT_EQ(other.events, rig.cluster.history().size());
    EXPECT_EQ(rig.cluster.watch_count(), 1);
  }
}

TEST(ProxyHub, OnlyTheWatchersOfTheOldPasswordEndEvenIfItChangesBeforeTheirFirstCheck) {
  Rig rig({.quorate = true});
  const auto& old = rig.Connect("alice").Watch("a");
  while (old.id < 0 && !old.ended()) rig.time.RunFor(1ms);
  rig.cluster.ChangePassword("alice");
  const auto& fresh = rig.Connect("alice").Watch("a");
  rig.time.RunFor(500ms);
  WriteFor(rig, 2s);
  EXPECT_TRUE(old.ended());
  EXPECT_EQ(old.events, 0);
  EXPECT_EQ(fresh.events, rig.cluster.history().size());
}

TEST(ProxyHub, TurningAuthOnEndsWatchersThatHaveNoUser) {
  for (const bool credential : {false, true}) {
    Rig rig({.auth = false, .credential = credential});
    const auto& view = rig.Connect("").Watch("a");
    rig.time.RunFor(500ms);
    rig.cluster.auth = true;
    rig.time.RunFor(2s);
    ASSERT_TRUE(view.ended());
    EXPECT_THAT(view.end->cancel_reason(), HasSubstr("user name is empty"));
  }
}

TEST(ProxyHub, AQuietWatchMovesToAnotherMemberAfterACompaction) {
  Rig rig({});
  const auto& view = rig.Connect("alice").Watch("quiet");
  rig.time.RunFor(500ms);
  WriteFor(rig, 1s);
  rig.time.RunFor(6s);
  rig.cluster.Compact(rig.cluster.revision());
  rig.cluster.KillMember(1s);
  rig.cluster.Write({"quiet"});
  rig.time.RunFor(3s);
  EXPECT_EQ(view.events, 1);
}

TEST(ProxyHub, AnotherClusterLooksLikeACompaction) {
  Rig rig({});
  const auto& view = rig.Connect("alice").Watch("a");
  WriteFor(rig, 1s);
  rig.cluster.BecomeAnotherCluster();
  rig.time.RunFor(2s);
  ASSERT_TRUE(view.ended());
  EXPECT_GT(view.end->compact_revision(), 0);
}

TEST(ProxyHub, EventsThatAMembersProgressOvertookAreNotDroppedInSilence) {
  Rig rig({});
  const auto& view = rig.Connect("alice").Watch("a");
  rig.time.RunFor(500ms);
  rig.cluster.Write({"a"});
  rig.cluster.SendEarlyProgress();
  rig.time.RunFor(1s);
  ASSERT_TRUE(view.ended());
  EXPECT_EQ(view.end->compact_revision(), 2);
}

TEST(ProxyHub, ALongOutageEndsTheStreamWithAnError) {
  Rig rig({});
  CheckingClient& client = rig.Connect("alice");
  client.Watch("a");
  rig.time.RunFor(500ms);
  rig.cluster.KillMember(1h);
  rig.time.RunFor(25s);
  EXPECT_TRUE(client.outcome().ok());
  rig.time.RunFor(10s);
  EXPECT_TRUE(absl::IsUnavailable(client.outcome()));
}

TEST(ProxyHub, ProgressComesWhileOneKeyIsBusyAndAnotherQuiet) {
  Rig rig({});
  CheckingClient& client = rig.Connect("alice");
  client.Watch("a");
  client.Watch("quiet");
  rig.time.RunFor(500ms);
  client.AskProgress();
  rig.time.RunFor(500ms);
  EXPECT_THAT(client.progress(), ElementsAre(1));
  for (int writes = 0; writes < 200; ++writes) {
    rig.cluster.Write({"a"});
    if (writes == 20) client.AskProgress();
    rig.time.RunFor(10ms);
  }
  EXPECT_THAT(client.progress(), ElementsAre(1, testing::Ge(22)));
}

TEST(ProxyHub, APeriodicNoticeDoesNotOvertakeTheProgressThatWasAskedFor) {
  Rig rig({});
  CheckingClient& client = rig.Connect("alice");
  etcdserverpb::WatchCreateRequest request;
  request.set_progress_notify(true);
  for (const char* key : {"b", "c", "d"}) {
    request.set_key(key);
    client.Watch(request);
  }
  for (int writes = 0; writes < 500; ++writes) {
    rig.cluster.Write({"a"});
    rig.time.RunFor(40ms);
    rig.cluster.SendPeriodicProgress();
    if (writes % 10 == 0) client.AskProgress();
  }
  EXPECT_GT(client.progress().size(), 10);
  EXPECT_GT(client.views().front().notices, 10);
}

}  // namespace
}  // namespace quorate::proxy
