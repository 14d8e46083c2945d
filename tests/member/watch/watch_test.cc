#include "member/replica/credentials.h"
#include "member/requests/login.h"
#include "tests/member/watch/fixture.h"

namespace quorate::watch {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

constexpr char kProgress[] = "progress_request {}";

// The first write makes revision 2.
class WatchTest : public testing::Test {
 protected:
  explicit WatchTest(size_t max_unsplit_bytes = SIZE_MAX) : cluster_(1, max_unsplit_bytes) {}

  void Watch(const std::string& fields) {
    const auto applied = [&](uint64_t id) {
      return cluster_.replica(id).store().applied().index();
    };
    ASSERT_TRUE(cluster_.world().RunUntil([&] { return applied(3) == applied(1); }, seconds(1)));
    client_.Watch(fields);
    const std::vector<WatchResponse> responses = client_.Take();
    ASSERT_EQ(responses.size(), 1);
    ASSERT_TRUE(responses[0].created() && !responses[0].canceled())
        << responses[0].ShortDebugString();
  }

  // They begin with "k", and have the value "v".
  void Put1200Keys() {
    for (int group = 0; group < 12; ++group) {
      std::string puts;
      for (int i = 0; i < 100; ++i) {
        puts += fmt::format("success {{ request_put {{ key: 'k{}-{}' value: 'v' }} }}", group, i);
      }
      cluster_.Write("txn { " + puts + " }");
    }
  }

  // Returns the holder of a token of a user who may read from "a" to "c".
  api::Caller EnableAuth() {
    for (const char* command :
         {"user_add { name: 'root' password: 'p' }",
          "user_grant_role { user: 'root' role: 'root' }",
          "user_add { name: 'reader' password: 'p' }", "role_add { name: 'r' }",
          "role_grant_permission { name: 'r' perm { key: 'a' range_end: 'b' } }",
          "role_grant_permission { name: 'r' perm { key: 'b' range_end: 'c' } }",
          "user_grant_role { user: 'reader' role: 'r' }", "auth_enable {}"}) {
      cluster_.Write(command);
    }
    std::string token;
    requests::LogIn(cluster_.replica(1), "reader", "p", [&](auto reply) { token = reply.value(); });
    cluster_.Settle();
    return replica::CallerWithToken(token);
  }

  std::vector<Revision> Headers(Client& client) {
    cluster_.Settle();
    std::vector<Revision> revisions;
    for (const WatchResponse& response : client.Take()) {
      revisions.push_back(response.header().revision());
    }
    return revisions;
  }

  Cluster cluster_;
  Client client_{cluster_};
};

TEST_F(WatchTest, ALiveWatcherGetsOneResponseForEachRevision) {
  Watch("key: 'a' range_end: 'c'");
  cluster_.Put("a", "1");
  cluster_.Put("c");
  cluster_.Write(
      "txn { success { request_put { key: 'b' value: '2' } }"
      "      success { request_delete_range { key: 'a' } } }");
  EXPECT_THAT(client_.Read(), ElementsAre("0: a=1@2", "0: b=2@4 -a@4"));
}

TEST_F(WatchTest, FiltersAndPreviousValuesAreTheSameLiveAndFromHistory) {
  const std::vector<std::string> variants = {"prev_kv: true", "filters: NOPUT",
                                             "filters: NODELETE"};
  for (const std::string& options : variants) Watch("key: 'a' " + options);
  cluster_.Put("a", "1");
  cluster_.Put("a", "2");
  cluster_.Write("delete_range { key: 'a' }");
  cluster_.Put("a", "3");
  EXPECT_THAT(client_.Read(), ElementsAre("0: a=1@2", "2: a=1@2", "0: a=2@3<1", "2: a=2@3",
                                          "0: -a@4<2", "1: -a@4", "0: a=3@5", "2: a=3@5"));
  for (const std::string& options : variants) Watch("key: 'a' start_revision: 1 " + options);
  EXPECT_THAT(client_.Read(), UnorderedElementsAre("3: a=1@2 a=2@3<1 -a@4<2 a=3@5", "4: -a@4",
                                                   "5: a=1@2 a=2@3 a=3@5"));
}

TEST_F(WatchTest, AKeyThatATxnChangesTwiceShowsTheValueFromBeforeItUnlessItIsCreated) {
  const std::string erase = "success { request_delete_range { key: 'a' range_end: '\\0' } }";
  const std::string put = "success { request_put { key: 'a' value: '2' } }";
  const std::string other_put = "success { request_put { key: 'a' value: '3' } }";
  cluster_.Put("a", "1");
  Watch("key: 'a' prev_kv: true");
  cluster_.Write("txn {" + erase + put + "}");
  cluster_.Write("txn {" + other_put + erase + "}");
  EXPECT_THAT(client_.Read(), ElementsAre("0: -a@3<1 a=2@3", "0: a=3@4<2 -a@4<2"));
  Watch("key: 'a' prev_kv: true start_revision: 3");
  EXPECT_THAT(client_.Read(), ElementsAre("1: -a@3<1 a=2@3 a=3@4<2 -a@4<2"));
}

TEST_F(WatchTest, ALargeDeleteReachesAWatcherWholeWithItsPreviousValues) {
  Put1200Keys();
  Watch("key: 'k' range_end: 'l' prev_kv: true");
  cluster_.Write("delete_range { key: 'k' range_end: 'l' }");
  cluster_.Settle();
  const std::vector<WatchResponse> responses = client_.Take();
  ASSERT_EQ(responses.size(), 1);
  ASSERT_EQ(responses[0].events_size(), 1200);
  for (const auto& event : responses[0].events())
    EXPECT_EQ(event.prev_kv().key(), event.kv().key());
}

TEST_F(WatchTest, ADeleteUnderManyOverlappingRangesIsLeftToCatchUpAndArrivesWhole) {
  Put1200Keys();
  for (int i = 0; i < 1000; ++i) {
    Watch(fmt::format("key: 'k' range_end: 'l{}' filters: NODELETE", i));
  }
  Watch("key: 'k' range_end: 'l'");
  cluster_.replica(1).Propose(FromText<api::Command>("delete_range { key: 'k' range_end: 'l' }"),
                              [](const auto&) {});
  const auto all_behind = [&] { return cluster_.hub().behind_count() == 1001; };
  EXPECT_TRUE(cluster_.world().RunUntil(all_behind, seconds(1)));
  cluster_.Settle();
  EXPECT_EQ(cluster_.hub().behind_count(), 0);
  const std::vector<WatchResponse> responses = client_.Take();
  ASSERT_EQ(responses.size(), 1);
  EXPECT_EQ(responses[0].events_size(), 1200);
}

class LargeResponseTest : public WatchTest {
 protected:
  LargeResponseTest() : WatchTest(/*max_unsplit_bytes=*/8000) {}

  // The client stops reading inside the response to a delete of those, at revision 14.
  void StallInsideALargeDelete() {
    Put1200Keys();
    Watch("key: 'k' range_end: 'l' prev_kv: true");
    Watch("key: 'other'");
    client_.StallInsideResponses(true);
    cluster_.Write("delete_range { key: 'k' range_end: 'l' }");
    cluster_.Settle();
    ASSERT_GT(client_.partial_bytes(), 0);
    ASSERT_LT(client_.partial_bytes(), Cluster::kFragmentBytes);
  }
};

TEST_F(LargeResponseTest, OtherResponsesWaitBehindALargeResponseThatOutlivesItsWatcher) {
  StallInsideALargeDelete();
  cluster_.Put("other");
  cluster_.Settle();
  client_.Ask("cancel_request { watch_id: 0 }");
  client_.Ask(kProgress);
  EXPECT_THAT(client_.Read(), IsEmpty());
  client_.StallInsideResponses(false);
  cluster_.world().RunFor(seconds(3));
  const std::vector<std::string> lines = client_.Read();
  ASSERT_THAT(lines, ElementsAre(testing::StartsWith("0: -k0-0@14<v "), "0: canceled",
                                 "1: other=v@15", "-1: progress@15"));
  EXPECT_EQ(std::ranges::count(lines[0], '<'), 1200);
}

TEST_F(LargeResponseTest, ALargeResponseWhoseValuesAreCompactedEndsTheStream) {
  StallInsideALargeDelete();
  cluster_.Compact(14);
  cluster_.Settle();
  client_.StallInsideResponses(false);
  EXPECT_THAT(client_.Read(), IsEmpty());
  EXPECT_TRUE(absl::IsUnavailable(client_.aborted()));
}

TEST_F(LargeResponseTest, ALargeResponseGoesOnAfterASnapshotAndAnEarlierCompaction) {
  StallInsideALargeDelete();
  cluster_.MissBySnapshot([this] { cluster_.Compact(13); });
  client_.StallInsideResponses(false);
  cluster_.world().RunFor(seconds(3));
  const std::vector<std::string> lines = client_.Read();
  ASSERT_FALSE(lines.empty());
  EXPECT_EQ(std::ranges::count(lines[0], '<'), 1200);
}

TEST_F(LargeResponseTest, ALargeResponseInFragmentsNamesItsRevisionOnlyAtItsEnd) {
  Put1200Keys();
  Watch("key: 'k1' range_end: 'k5' prev_kv: true fragment: true");
  cluster_.Write("delete_range { key: 'k' range_end: 'l' }");
  cluster_.world().RunFor(seconds(3));
  const std::vector<WatchResponse> fragments = client_.Take();
  int events = 0;
  for (const WatchResponse& fragment : fragments) {
    const bool last = &fragment == &fragments.back();
    EXPECT_EQ(fragment.fragment(), !last);
    EXPECT_EQ(fragment.header().revision(), last ? 14 : 13);
    EXPECT_LT(fragment.ByteSizeLong(), Cluster::kFragmentBytes);
    for (const mvccpb::Event& event : fragment.events()) events += event.has_prev_kv() ? 1 : 0;
  }
  EXPECT_EQ(events, 600);
}

TEST_F(WatchTest, IdsSkipThoseInUseAndOnlyAKnownOneIsCancelled) {
  for (const char* id : {"1", "0", "0", "1"})
    client_.Watch(std::string("key: 'a' watch_id: ") + id);
  client_.Ask("cancel_request { watch_id: 1 }");
  client_.Ask("cancel_request { watch_id: 7 }");
  cluster_.Put("a");
  EXPECT_THAT(client_.Read(),
              UnorderedElementsAre(
                  "1: created", "0: created", "2: created",
                  "-1: created canceled mvcc: duplicate watch ID provided on the WatchStream",
                  "1: canceled", "0: a=v@2", "2: a=v@2"));
}

TEST_F(WatchTest, FragmentsStayBelowTheLimitAndFollowEachOther) {
  Watch("key: 'a' range_end: 'z' fragment: true");
  Watch("key: 'a' range_end: 'z'");
  std::string puts;
  for (const auto& [key, size] : {std::pair('a', 400), {'b', 400}, {'c', 2000}, {'d', 400}}) {
    puts +=
        fmt::format("success {{ request_put {{ key: '{}' value: '{:x<{}}' }} }}", key, "", size);
  }
  cluster_.Write("txn { " + puts + " }");
  cluster_.Settle();
  std::vector<std::string> shapes;
  for (const WatchResponse& response : client_.Take()) {
    shapes.push_back(
        fmt::format("{} {} {}", response.watch_id(), response.events_size(), response.fragment()));
  }
  EXPECT_THAT(shapes, ElementsAre("0 2 true", "0 1 true", "0 1 false", "1 4 false"));
}

TEST_F(WatchTest, AFragmentsHeaderNamesOnlyCompleteRevisions) {
  const std::string value(600, 'x');
  cluster_.Put("a", value);
  cluster_.Write(
      fmt::format("txn {{ success {{ request_put {{ key: 'b' value: '{0}' }} }}"
                  "       success {{ request_put {{ key: 'c' value: '{0}' }} }} }}",
                  value));
  cluster_.Put("z");
  Watch("key: 'a' range_end: 'd' fragment: true start_revision: 2");
  EXPECT_THAT(Headers(client_), ElementsAre(2, 2, 3));
}

TEST_F(WatchTest, ResponsesToRequestsDoNotTakeAWatcherPastItsEvents) {
  for (int i = 0; i < 4; ++i) cluster_.Put("a");
  cluster_.Settle();
  client_.SetRoom(0);
  for (const char* start : {"3", "1", "0", "9"}) {
    client_.Watch(std::string("key: 'a' start_revision: ") + start);
  }
  EXPECT_THAT(Headers(client_), ElementsAre(2, 1, 5, 5));
  client_.Watch("key: 'a' start_revision: 3 watch_id: 1");
  EXPECT_THAT(Headers(client_), ElementsAre(2)) << "a refusal";
  cluster_.Put("a");
  cluster_.Settle();
  for (const int id : {0, 1, 2, 3})
    client_.Ask(fmt::format("cancel_request {{ watch_id: {} }}", id));
  EXPECT_THAT(Headers(client_), ElementsAre(2, 1, 5, 6));
}

TEST_F(WatchTest, ProgressDoesNotCountWhatAFailedApplyLeftInTheStore) {
  Watch("key: 'a'");
  const replica::Replica& failing = cluster_.replica(3);
  // The second has no action, which is how a command of a later version looks.
  for (const char* command : {"put { key: 'a' }", ""}) {
    cluster_.replica(1).Propose(FromText<api::Command>(command), [](const auto& /*result*/) {});
  }
  cluster_.Settle();
  ASSERT_EQ(failing.store().history().revision(), 2);
  client_.Ask(kProgress);
  EXPECT_THAT(client_.Read(), ElementsAre("-1: progress@1"));
}

TEST_F(WatchTest, ProgressNeverOvertakesEvents) {
  Watch("key: 'a' progress_notify: true");
  client_.SetRoom(0);
  cluster_.Put("a", "1");
  cluster_.Put("a", "2");
  cluster_.Settle();
  client_.Ask(kProgress);
  cluster_.world().RunFor(3 * Cluster::kProgressInterval);
  EXPECT_EQ(client_.unread(), 0);
  client_.SetRoom(10);
  EXPECT_THAT(client_.Read(), ElementsAre("0: a=1@2 a=2@3", "-1: progress@3"));
}

TEST_F(WatchTest, AfterASnapshotAWatcherGoesOnFromItsNextRevision) {
  Watch("key: 'a' prev_kv: true");
  cluster_.Put("a", "1");
  EXPECT_THAT(client_.Read(), ElementsAre("0: a=1@2"));
  cluster_.MissBySnapshot([&] { cluster_.Put("a", "2"); });
  EXPECT_THAT(client_.Read(), ElementsAre("0: a=2@3<1"));
  cluster_.Put("a", "3");
  EXPECT_THAT(client_.Read(), ElementsAre("0: a=3@4<2"));

  cluster_.MissBySnapshot([&] {
    cluster_.Put("a", "4");
    cluster_.Put("a", "5");
    cluster_.Compact(6);
  });
  EXPECT_THAT(client_.Read(), ElementsAre("0: canceled compacted@6"));
}

TEST_F(WatchTest, AnUnreadStreamLearnsOfACompactionAndDelaysNoOtherStream) {
  Client other(cluster_);
  other.Watch("key: 'a'");
  Watch("key: 'a'");
  client_.SetRoom(1);
  for (const char* value : {"1", "2", "3"}) cluster_.Put("a", value);
  cluster_.Compact(4);
  EXPECT_THAT(other.Read(), ElementsAre("0: created", "0: a=1@2", "0: a=2@3", "0: a=3@4"));
  EXPECT_THAT(client_.Read(), ElementsAre("0: a=1@2"));
  EXPECT_THAT(client_.Read(), ElementsAre("0: canceled compacted@4"));
  cluster_.Put("a");
  EXPECT_THAT(client_.Read(), IsEmpty());
  client_.Ask("cancel_request {}");
  EXPECT_THAT(client_.Read(), ElementsAre("0: canceled"));
}

TEST_F(WatchTest, AFutureWatcherGetsNothingEarlierEvenAcrossASnapshot) {
  Watch("key: 'a' start_revision: 5 progress_notify: true");
  cluster_.Put("a", "1");
  cluster_.MissBySnapshot([&] { cluster_.Put("a", "2"); });
  client_.Ask(kProgress);
  cluster_.world().RunFor(3 * Cluster::kProgressInterval);
  EXPECT_THAT(client_.Read(), IsEmpty());
  cluster_.MissBySnapshot([&] {
    cluster_.Put("a", "3");
    cluster_.Put("a", "4");
  });
  EXPECT_THAT(client_.Read(), ElementsAre("0: a=4@5"));
}

TEST_F(WatchTest, WritesDuringACatchUpArriveOnce) {
  std::vector<std::string> expected;
  const auto write_both = [&] {
    const std::string value(20'000, 'x');
    const api::Result result =
        cluster_.Write(fmt::format("txn {{ success {{ request_put {{ key: 'a' value: '{}' }} }}"
                                   "       success {{ request_put {{ key: 'b' }} }} }}",
                                   value));
    for (const char* key : {"a", "b"}) expected.push_back(key + std::to_string(result.revision()));
  };
  for (int i = 0; i < 60; ++i) write_both();
  Watch("key: 'a' range_end: 'c' start_revision: 1");
  client_.SetRoom(1);
  std::vector<std::string> seen;
  for (int round = 0; round < 20; ++round) {
    if (round < 15) write_both();
    if (round == 1) {
      EXPECT_EQ(cluster_.hub().behind_count(), 1);
    }
    cluster_.Settle();
    for (const WatchResponse& response : client_.Take()) {
      for (const auto& event : response.events()) {
        seen.push_back(event.kv().key() + std::to_string(event.kv().mod_revision()));
      }
    }
  }
  EXPECT_EQ(seen, expected);
}

TEST_F(WatchTest, AWatcherFromThePastOfAQuietRangeGetsProgress) {
  cluster_.Put("z");
  cluster_.Put("z");
  Watch("key: 'a' range_end: 'b' start_revision: 1 progress_notify: true");
  Watch("key: 'a' start_revision: 1");
  client_.Ask(kProgress);
  EXPECT_THAT(client_.Read(), ElementsAre("-1: progress@3"));
  cluster_.world().RunFor(Cluster::kProgressInterval - seconds(1) / 2);
  EXPECT_THAT(client_.Read(), ElementsAre("0: progress@3"));
}

TEST_F(WatchTest, ARejectionDoesNotAffectWatcherZero) {
  Watch("key: 'a'");
  client_.Watch("key: 'b' range_end: 'a'");
  client_.Watch("key: 'a' start_revision: -1");
  cluster_.Put("a");
  EXPECT_THAT(
      client_.Read(),
      ElementsAre("-1: created canceled mvcc: watcher range is empty",
                  "-1: created canceled etcdserver: mvcc: required revision has been compacted",
                  "0: a=v@2"));
}

TEST_F(WatchTest, RevisionZeroMeansFromNowAndOneMeansAllHistory) {
  cluster_.Put("a", "1");
  Watch("key: 'a'");
  Watch("key: 'a' start_revision: 1");
  EXPECT_THAT(client_.Read(), ElementsAre("1: a=1@2"));
  cluster_.Write("delete_range { key: 'a' }");
  cluster_.Compact(3);
  EXPECT_THAT(client_.Read(), ElementsAre("0: -a@3", "1: -a@3"));
  Watch("key: 'a' start_revision: 1");
  Watch("key: 'a' start_revision: 3 prev_kv: true");
  EXPECT_THAT(client_.Read(), ElementsAre("2: canceled compacted@3", "3: -a@3"));
}

TEST_F(WatchTest, AWatchOutlivesItsTokenButNotItsPermission) {
  Client reader(cluster_, EnableAuth());
  const std::string denied =
      "canceled rpc error: code = PermissionDenied desc = etcdserver: permission denied";
  for (const char* key : {"'a'", "'b'", "'c'"}) reader.Watch(std::string("key: ") + key);
  EXPECT_THAT(reader.Read(), ElementsAre("0: created", "1: created", "-1: created " + denied));

  cluster_.world().RunFor(seconds(60));
  reader.Watch("key: 'a'");
  EXPECT_THAT(reader.Read(), ElementsAre(testing::HasSubstr("invalid auth token")));
  cluster_.Write("role_revoke_permission { role: 'r' key: 'b' range_end: 'c' }");
  cluster_.Put("b");
  cluster_.Put("a");
  EXPECT_THAT(reader.Read(), ElementsAre("1: " + denied, "0: a=v@3"));

  cluster_.MissBySnapshot([&] {
    cluster_.Write("user_delete { name: 'reader' }");
    cluster_.Put("a");
  });
  EXPECT_THAT(reader.Read(), ElementsAre("0: " + denied));
}

TEST_F(WatchTest, AChangeOfPasswordEndsTheWatchesThatTheOldOneOpened) {
  Client with_token(cluster_, EnableAuth());
  Client with_claims(
      cluster_, FromText<api::Caller>(fmt::format("claims {{ user: 'reader' auth_revision: {} }}",
                                                  cluster_.replica(3).store().auth().revision())));
  Client with_certificate(cluster_, FromText<api::Caller>("certificate_name: 'reader'"));
  const std::vector<Client*> all = {&with_token, &with_claims, &with_certificate};
  for (Client* client : all) client->Watch("key: 'a'");
  cluster_.Write("user_change_password { name: 'root' password: 'q' }");
  cluster_.Put("a");
  for (Client* client : all) EXPECT_THAT(client->Read(), ElementsAre("0: created", "0: a=v@2"));

  cluster_.Write("user_change_password { name: 'reader' password: 'q' }");
  cluster_.Put("a");
  for (Client* client : {&with_token, &with_claims}) {
    EXPECT_THAT(client->Read(), ElementsAre("0: canceled rpc error: code = Unauthenticated desc = "
                                            "etcdserver: invalid auth token"));
  }
  EXPECT_THAT(with_certificate.Read(), ElementsAre("0: a=v@3"));
}

TEST_F(WatchTest, ARecreatedUserDoesNotInheritAWatch) {
  Client reader(cluster_, EnableAuth());
  reader.Watch("key: 'a'");
  cluster_.MissBySnapshot([&] {
    cluster_.Write("user_delete { name: 'reader' }");
    cluster_.Write("user_add { name: 'reader' password: 'q' }");
    cluster_.Write("user_grant_role { user: 'reader' role: 'r' }");
    cluster_.Put("a");
  });
  EXPECT_THAT(Headers(reader), ElementsAre(1, 1)) << "created, and cancelled before the put";
}

TEST_F(WatchTest, AProxysWatchEndsBeforeTheEventsThatFollowAChangeToUsers) {
  EnableAuth();
  cluster_.Write("role_add { name: 'quorate:proxy' }");
  cluster_.Write("user_grant_role { user: 'reader' role: 'quorate:proxy' }");
  cluster_.Settle();
  Client proxy(cluster_, FromText<api::Caller>("certificate_name: 'reader'"));
  proxy.Watch("key: 'a'");
  cluster_.Write("user_add { name: 'other' password: 'p' }");
  cluster_.Put("a");
  EXPECT_THAT(proxy.Read(), ElementsAre("0: created", testing::EndsWith("auth store is old")));
}

TEST_F(WatchTest, ProgressIsAnsweredWhenTheLastWatcherThatLagsLosesItsPermission) {
  Client reader(cluster_, EnableAuth());
  for (const char* key : {"'a'", "'b'"}) reader.Watch(std::string("key: ") + key);
  reader.Take();
  reader.SetRoom(0);
  cluster_.Put("b");
  cluster_.Settle();
  reader.Ask(kProgress);
  cluster_.Write("role_revoke_permission { role: 'r' key: 'b' range_end: 'c' }");
  EXPECT_THAT(reader.Read(), ElementsAre(testing::EndsWith("permission denied"), "-1: progress@2"));
}

TEST_F(WatchTest, EnablingAuthCancelsAWatchThatHasNoUser) {
  Watch("key: 'a'");
  EnableAuth();
  cluster_.Put("a");
  EXPECT_THAT(client_.Read(), ElementsAre("0: canceled rpc error: code = InvalidArgument desc = "
                                          "etcdserver: user name is empty"));
}

}  // namespace
}  // namespace quorate::watch
