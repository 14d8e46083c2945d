// Scenarios that the random simulation rarely produces. The clients check every event themselves.
#include <gmock/gmock.h>

#include "tests/member/proxy/harness.h"

namespace quorate::proxy {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

void WriteFor(Harness& harness, Duration duration, size_t value_bytes = 20) {
  for (const Instant end = harness.time.Now() + duration; harness.time.Now() < end;) {
    harness.cluster.Write({"a"}, /*deleted=*/false, value_bytes);
    harness.time.RunFor(10ms);
  }
  harness.time.RunFor(1s);
}

TEST(ProxyHub, ASlowWatcherIsBoundedAndDelaysNoOther) {
  Harness harness({.hub = {.watch_buffer_bytes = 10'000}});
  CheckingClient& slow = harness.Connect("alice");
  const auto& lagging = slow.Watch("a");
  const auto& keeping_up = harness.Connect("bob").Watch("a");
  harness.time.RunFor(500ms);
  slow.Allow(0);
  WriteFor(harness, 5s, /*value_bytes=*/1000);
  EXPECT_EQ(keeping_up.events, harness.cluster.history().size());
  EXPECT_EQ(lagging.events, 0);
  EXPECT_LT(harness.hub.Count().log_bytes, 50'000);

  slow.Allow(INT64_MAX);
  harness.time.RunFor(5s);
  EXPECT_EQ(lagging.events, keeping_up.events);
  EXPECT_EQ(harness.cluster.watch_count(), 1);
}

TEST(ProxyHub, AWatchThatNobodyReadsIsPausedUpstream) {
  Harness harness({.credential = false, .hub = {.watch_buffer_bytes = 10'000}});
  CheckingClient& slow = harness.Connect("alice");
  const auto& view = slow.Watch("a");
  harness.time.RunFor(500ms);
  slow.Allow(0);
  WriteFor(harness, 5s, /*value_bytes=*/1000);
  EXPECT_LT(harness.hub.Count().log_bytes, 70'000);
  slow.Allow(INT64_MAX);
  harness.time.RunFor(5s);
  EXPECT_EQ(view.events, harness.cluster.history().size());
}

TEST(ProxyHub, EventsStopWhileAWatchersPermissionCannotBeChecked) {
  Harness harness({});
  const auto& view = harness.Connect("alice").Watch("a");
  harness.time.RunFor(500ms);
  harness.cluster.leaderless = true;
  harness.time.RunFor(kTrustTime);
  WriteFor(harness, 100ms);
  EXPECT_EQ(view.events, 0);
  harness.cluster.leaderless = false;
  harness.time.RunFor(2s);
  EXPECT_EQ(view.events, harness.cluster.history().size());
}

TEST(ProxyHub, WatchersAreToldToLogInWhenTheCredentialStopsWorking) {
  Harness harness({});
  const auto& view = harness.Connect("alice").Watch("a");
  harness.time.RunFor(2s);
  harness.cluster.accepts_password = false;
  harness.time.RunFor(3s);
  ASSERT_TRUE(view.ended());
  EXPECT_THAT(view.end->cancel_reason(), HasSubstr("invalid auth token"));

  const auto& again = harness.Connect("alice").Watch("a");
  harness.time.RunFor(500ms);
  EXPECT_EQ(harness.hub.Count().private_watches, 1);
  harness.cluster.accepts_password = true;
  WriteFor(harness, 4s);
  EXPECT_EQ(harness.hub.Count().private_watches, 0);
  EXPECT_EQ(again.events, harness.cluster.history().size());
}

TEST(ProxyHub, ARangeThatTheCredentialMayNotReadIsWatchedOnTheCallersToken) {
  Harness harness({});
  harness.cluster.Permit("proxy", "b");
  const auto& view = harness.Connect("alice").Watch("a");
  harness.time.RunFor(500ms);
  WriteFor(harness, 3s);
  EXPECT_EQ(view.events, harness.cluster.history().size());
  EXPECT_EQ(harness.hub.Count().private_watches, 1);
}

TEST(ProxyHub, NothingWrittenAfterAccessEndsReachesASharedWatcher) {
  for (const bool by_password : {true, false}) {
    Harness harness({.quorate = true});
    const auto& ended = harness.Connect("alice").Watch("a");
    const auto& other = harness.Connect("bob").Watch("a");
    harness.time.RunFor(500ms);
    WriteFor(harness, 1s);
    const size_t before = harness.cluster.history().size();
    by_password ? harness.cluster.ChangePassword("alice") : harness.cluster.Permit("alice", "b");
    WriteFor(harness, 2s);
    ASSERT_TRUE(ended.ended());
    EXPECT_THAT(ended.end->cancel_reason(),
                HasSubstr(by_password ? "invalid auth token" : "permission denied"));
    EXPECT_EQ(ended.events, before);
    EXPECT_EQ(other.events, harness.cluster.history().size());
    EXPECT_EQ(harness.cluster.watch_count(), 1);
  }
}

TEST(ProxyHub, OnlyTheWatchersOfTheOldPasswordEndEvenIfItChangesBeforeTheirFirstCheck) {
  Harness harness({.quorate = true});
  const auto& old = harness.Connect("alice").Watch("a");
  while (old.id < 0 && !old.ended()) harness.time.RunFor(1ms);
  harness.cluster.ChangePassword("alice");
  const auto& fresh = harness.Connect("alice").Watch("a");
  harness.time.RunFor(500ms);
  WriteFor(harness, 2s);
  EXPECT_TRUE(old.ended());
  EXPECT_EQ(old.events, 0);
  EXPECT_EQ(fresh.events, harness.cluster.history().size());
}

TEST(ProxyHub, TurningAuthOnEndsWatchersThatHaveNoUser) {
  for (const bool credential : {false, true}) {
    Harness harness({.auth = false, .credential = credential});
    const auto& view = harness.Connect("").Watch("a");
    harness.time.RunFor(500ms);
    harness.cluster.auth = true;
    harness.time.RunFor(2s);
    ASSERT_TRUE(view.ended());
    EXPECT_THAT(view.end->cancel_reason(), HasSubstr("user name is empty"));
  }
}

TEST(ProxyHub, AQuietWatchMovesToAnotherMemberAfterACompaction) {
  Harness harness({});
  const auto& view = harness.Connect("alice").Watch("quiet");
  harness.time.RunFor(500ms);
  WriteFor(harness, 1s);
  harness.time.RunFor(6s);
  harness.cluster.Compact(harness.cluster.revision());
  harness.cluster.KillMember(1s);
  harness.cluster.Write({"quiet"});
  harness.time.RunFor(3s);
  EXPECT_EQ(view.events, 1);
}

TEST(ProxyHub, AnotherClusterLooksLikeACompaction) {
  Harness harness({});
  const auto& view = harness.Connect("alice").Watch("a");
  WriteFor(harness, 1s);
  harness.cluster.BecomeAnotherCluster();
  harness.time.RunFor(2s);
  ASSERT_TRUE(view.ended());
  EXPECT_GT(view.end->compact_revision(), 0);
}

TEST(ProxyHub, EventsThatAMembersProgressOvertookAreNotDroppedSilently) {
  Harness harness({});
  const auto& view = harness.Connect("alice").Watch("a");
  harness.time.RunFor(500ms);
  harness.cluster.Write({"a"});
  harness.cluster.SendEarlyProgress();
  harness.time.RunFor(1s);
  ASSERT_TRUE(view.ended());
  EXPECT_EQ(view.end->compact_revision(), 2);
}

TEST(ProxyHub, EventsOutOfOrderCancelTheWatcherWithAReason) {
  Harness harness({.auth = false});
  const auto& view = harness.Connect("").Watch("a");
  harness.time.RunFor(500ms);
  harness.cluster.reverses_events = true;
  for (int writes = 0; writes < 200; ++writes) harness.cluster.Write({"a"});
  harness.time.RunFor(5s);
  ASSERT_TRUE(view.ended());
  EXPECT_THAT(view.end->cancel_reason(), HasSubstr("events out of order"));
}

TEST(ProxyHub, ALongOutageEndsTheStreamWithAnError) {
  Harness harness({});
  CheckingClient& client = harness.Connect("alice");
  client.Watch("a");
  harness.time.RunFor(500ms);
  harness.cluster.KillMember(1h);
  harness.time.RunFor(25s);
  EXPECT_TRUE(client.outcome().ok());
  harness.time.RunFor(10s);
  EXPECT_TRUE(absl::IsUnavailable(client.outcome()));
}

TEST(ProxyHub, ProgressComesWhileOneKeyIsBusyAndAnotherQuiet) {
  Harness harness({});
  CheckingClient& client = harness.Connect("alice");
  client.Watch("a");
  client.Watch("quiet");
  harness.time.RunFor(500ms);
  client.RequestProgress();
  harness.time.RunFor(500ms);
  EXPECT_THAT(client.progress(), ElementsAre(1));
  for (int writes = 0; writes < 200; ++writes) {
    harness.cluster.Write({"a"});
    if (writes == 20) client.RequestProgress();
    harness.time.RunFor(10ms);
  }
  EXPECT_THAT(client.progress(), ElementsAre(1, testing::Ge(22)));
}

TEST(ProxyHub, APeriodicNoticeDoesNotOvertakeTheProgressThatWasAskedFor) {
  Harness harness({});
  CheckingClient& client = harness.Connect("alice");
  etcdserverpb::WatchCreateRequest request;
  request.set_progress_notify(true);
  for (const char* key : {"b", "c", "d"}) {
    request.set_key(key);
    client.Watch(request);
  }
  for (int writes = 0; writes < 500; ++writes) {
    harness.cluster.Write({"a"});
    harness.time.RunFor(40ms);
    harness.cluster.SendPeriodicProgress();
    if (writes % 10 == 0) client.RequestProgress();
  }
  EXPECT_GT(client.progress().size(), 10);
  EXPECT_GT(client.views().front().notices, 10);
}

}  // namespace
}  // namespace quorate::proxy
