#include "member/diagnosis/traffic.h"

#include <gmock/gmock.h>
#include <malloc.h>

#include "member/common/api/kv.pb.h"
#include "tests/fakes/machines/seeded_random.h"
#include "tests/support/from_text.h"

namespace quorate::diagnosis {
namespace {

using namespace std::chrono_literals;
using admin::v1::TopRequest;
using admin::v1::TopResponse;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class TrafficTest : public testing::Test {
 protected:
  void Request(std::string_view client, std::string_view key = "") {
    traffic_.Add({.client = ShortText(client), .key = ShortText(key)}, {.requests = 1}, now_);
  }

  std::map<std::string, uint64_t> RequestsBy(TopRequest::By by) {
    response_ = {};
    traffic_.Report(by, now_, response_);
    std::map<std::string, uint64_t> requests;
    for (const TopResponse::Row& row : response_.rows()) requests[row.name()] = row.requests();
    return requests;
  }

  Instant now_{1h};
  Traffic traffic_{now_};
  TopResponse response_;
};

TEST_F(TrafficTest, ARequestCountsForItsFirstThreePrefixesOrElseItsKey) {
  for (const char* key : {"/a/b/c/d/e", "/a/b", "x:y", "plain", "/alone", ""}) Request("c", key);
  EXPECT_THAT(RequestsBy(TopRequest::PREFIX),
              ElementsAre(Pair("/a/", 2), Pair("/a/b/", 1), Pair("/a/b/c/", 1), Pair("/alone", 1),
                          Pair("plain", 1), Pair("x:", 1)));
  EXPECT_EQ(response_.total().requests(), 6);
}

TEST_F(TrafficTest, ARequestCountsForAtLeastAMinuteAndAtMost70Seconds) {
  now_ += 9s;
  Request("early");
  now_ += 60s;
  Request("late");
  EXPECT_THAT(RequestsBy(TopRequest::CLIENT), ElementsAre(Pair("early", 1), Pair("late", 1)));
  EXPECT_EQ(response_.window_ms(), 69'000);
  now_ += 1s;
  Request("later");
  EXPECT_THAT(RequestsBy(TopRequest::CLIENT), ElementsAre(Pair("late", 1), Pair("later", 1)));
  EXPECT_EQ(response_.window_ms(), 60'000);
  now_ += 1h;
  EXPECT_THAT(RequestsBy(TopRequest::CLIENT), IsEmpty());
}

TEST_F(TrafficTest, AHeavyClientStandsOutFromTenThousandAndNobodyIsOvercounted) {
  for (uint64_t seed = 1; seed <= 5; ++seed, now_ += 1h) {
    machines::SeededRandom dice(seed);
    std::map<std::string, uint64_t> truth;
    for (int i = 0; i < 50'000; ++i) {
      // It starts when every slot has long been taken.
      const bool heavy = i > 25'000 && dice.Chance(0.02);
      const std::string client = heavy ? "heavy" : std::to_string(dice.Below(10'000));
      ++truth[client];
      Request(client);
    }
    std::map<std::string, uint64_t> counted = RequestsBy(TopRequest::CLIENT);
    EXPECT_EQ(counted.size(), HeavyHitters::kSets * HeavyHitters::kSlotsPerSet);
    EXPECT_GE(counted["heavy"], truth["heavy"] * 9 / 10) << seed;
    for (const auto& [client, requests] : counted) ASSERT_LE(requests, truth[client]) << client;
    EXPECT_EQ(response_.total().requests(), 50'000);
  }
}

TEST_F(TrafficTest, TenMillionKeysOfTenThousandClientsTakeNoMoreMemoryThanOne) {
  const auto in_use = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  Request("first", "first");
  const size_t before = in_use();
  for (int i = 0; i < 10'000'000; ++i) Request(std::to_string(i % 10'000), std::to_string(i));
  EXPECT_EQ(in_use(), before);
}

TEST_F(TrafficTest, LongNamesAreCutAtACharacterAndStayApart) {
  std::string start = "a";
  for (int i = 0; i < 100; ++i) start += "é";
  Request(start + "1");
  Request(start + "2");
  const auto cut = testing::StartsWith(start.substr(0, 83) + "...");
  EXPECT_THAT(RequestsBy(TopRequest::CLIENT), ElementsAre(Pair(cut, 1), Pair(cut, 1)));
}

TEST(Subject, ATxnIsAboutItsLargestPutOrElseItsFirstOperation) {
  const auto key_of = [](const std::string& text) {
    Subject subject;
    subject.SetKeys({.request = &etcdserverpb::TxnRequest::default_instance()},
                    FromText<etcdserverpb::TxnRequest>(text));
    return std::string(subject.key.view());
  };
  EXPECT_EQ(key_of("compare { key: 'lock' }"), "lock");
  EXPECT_EQ(key_of("compare { key: 'lock' } failure { request_range { key: 'read' } }"), "read");
  EXPECT_EQ(key_of("success { request_put { key: 'small' value: '1' } } success { request_txn { "
                   "success { request_put { key: 'large' value: '123' } } } }"),
            "large");
}

TEST(Subject, AForwardedAddressNeverHidesTheSender) {
  const auto name = [](std::string_view forwarded_for) {
    return std::string(ClientName({.address = "10.0.0.9", .forwarded_for = forwarded_for}).view());
  };
  EXPECT_EQ(name(""), "10.0.0.9");
  EXPECT_EQ(name("fd00::5"), "fd00::5 via 10.0.0.9");
  EXPECT_EQ(name("the admin"), "10.0.0.9");
  EXPECT_EQ(name(std::string(200, '1')), "10.0.0.9");
}

}  // namespace
}  // namespace quorate::diagnosis
