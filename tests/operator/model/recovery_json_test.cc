#include <nlohmann/json.hpp>

#include "operator/model/json.h"
#include "operator/model/names.h"
#include "operator/model/request_json.h"
#include "tests/support/matchers.h"

namespace quorate::model {
namespace {

using namespace std::chrono_literals;

constexpr Time kNoon(1800014400s);

Spec RecoverySpecOf(const char* json) { return ReadCluster({{"spec", Json::parse(json)}})->spec; }

TEST(RecoverySpec, PathStyleIsTheDefaultOnlyWithAnEndpoint) {
  EXPECT_FALSE(RecoverySpecOf(R"({"backup": {"s3": {"bucket": "b"}}})").backup->storage.path_style);
  EXPECT_TRUE(RecoverySpecOf(R"({"backup": {"s3": {"bucket": "b", "endpoint": "http://s"}}})")
                  .backup->storage.path_style);
}

TEST(RecoverySpec, ATimeKeepsItsMillisecondsInAnyZone) {
  const Spec spec = RecoverySpecOf(R"({"bootstrap": {"fromArchive": {
      "s3": {"bucket": "b"}, "time": "2027-01-15T13:00:00.250999+01:00"}}})");
  EXPECT_EQ(spec.bootstrap.archive->point.time, kNoon + 250ms);
}

TEST(RecoverySpec, ATimeCanBeWholeDays) {
  const Spec spec = RecoverySpecOf(R"({"backup": {"s3": {"bucket": "b"}, "retention": "7d"}})");
  EXPECT_EQ(FormatDuration(spec.backup->retention), "168h");
  for (const char* text : {"d", "-1d", "1.5d", "1h1d", "99999d"})
    EXPECT_FALSE(ParseDuration(text)) << text;
}

TEST(RecoverySpec, TheTextOfANamedSourceNeverChanges) {
  const auto named = [](const char* json) { return NamedSource(RecoverySpecOf(json).bootstrap); };
  EXPECT_EQ(named(R"({"bootstrap": {"fromArchive": {"s3": {"bucket": "b"}}}})"), "");
  EXPECT_EQ(named(R"({"bootstrap": {"fromArchive": {"s3": {"bucket": "b", "prefix": "p"},
                      "timeline": "t", "clusterID": "ab", "time": "2027-01-15T13:00:00+01:00"}}})"),
            "s3://b/p, timeline t, cluster ab, time 2027-01-15T12:00:00Z");
  EXPECT_EQ(named(R"({"bootstrap": {"fromSnapshot": {"claimName": "c", "path": "x.db"}}})"),
            "the file x.db in PVC c");
}

TEST(RecoveryState, IsReadAsItWasWritten) {
  const Member member{"demo-4", MemberId{~0ULL}, 1, MemberPhase::kJoining};
  const Point point{Term{2}, LogIndex{9}, int64_t{1} << 60, kNoon + 1ms};
  State state{.cluster_id = ClusterId{1}};
  state.requests = {{.request = {"op", "uid", RequestType::kRestore, ClusterId{1}, "", {{}, kNoon}},
                     .started_at = kNoon,
                     .outcome = Outcome::kRefused,
                     .finished_at = kNoon + 1s,
                     .message = "why",
                     .steps = {{kNoon, "Fenced", "demo-1"}}}};
  state.recovery = {"reason", kNoon, true, NewCluster{ClusterId{2}, member, kNoon, true, true}};
  state.attempts = {3, kNoon, 7, "failure"};
  state.retired = {{member, ClusterId{3}, true, true, point, Time()}, {member, ClusterId{4}}};
  state.former_ids = {ClusterId{3}, ClusterId{4}};
  state.origin = {OriginKind::kEtcd, "source", point, 5, "remark"};
  state.source_moved_to = 6;
  const absl::StatusOr<State> read = ReadState(WriteState(state));
  ASSERT_OK(read);
  EXPECT_TRUE(*read == state);
}

TEST(RestoredRequest, IsNotRun) {
  Json resource = {{"metadata", {{"name", "op"}, {"uid", "1"}}}, {"spec", {{"type", "Restart"}}}};
  ASSERT_OK(ReadRequest(resource));
  resource["metadata"]["labels"][kRestoreLabel] = "nightly";
  EXPECT_FALSE(ReadRequest(resource).ok());
}

class ShownWindow : public testing::Test {
 protected:
  // The revision at the window's end, or null.
  Json Show(Time now) {
    resource_["status"] = WriteStatus(status_, resource_, now);
    return resource_.value(Json::json_pointer("/status/backup/windows/0/to/revision"), Json());
  }

  void Ship(int64_t revision, Time time) {
    status_.backup = BackupReport{.windows = {{Point(), {.revision = revision, .time = time}}}};
  }

  Status status_{.cluster_id = ClusterId{1}};
  Json resource_ = Json::object();
};

TEST_F(ShownWindow, MovesEveryFewSecondsAndEndsUpRight) {
  Ship(10, kNoon);
  EXPECT_EQ(Show(kNoon), 10);
  Ship(11, kNoon + 2s);
  EXPECT_EQ(Show(kNoon + 2s), 10);
  EXPECT_EQ(Show(kNoon + 5s), 11);
}

TEST_F(ShownWindow, FollowsHeartbeatsOnlyOnceAMinute) {
  Ship(10, kNoon);
  Show(kNoon);
  const Json shown = resource_;
  Ship(10, kNoon + 59s);
  Show(kNoon + 1h);
  EXPECT_EQ(resource_, shown);
  Ship(10, kNoon + 60s);
  Show(kNoon + 1h);
  EXPECT_NE(resource_, shown);
}

TEST_F(ShownWindow, IsNotHeldBackByALeadersFastClock) {
  Ship(10, kNoon + 24h);
  Show(kNoon);
  Ship(11, kNoon + 1s);
  EXPECT_EQ(Show(kNoon + 1s), 11);
}

TEST_F(ShownWindow, GoesWhenTheLeaderFindsTheBucketEmpty) {
  Ship(10, kNoon);
  Show(kNoon);
  status_.backup = BackupReport{.listed = true};
  EXPECT_EQ(Show(kNoon), nullptr);
}

TEST_F(ShownWindow, GoesWhenTheArchiveMoves) {
  Ship(10, kNoon);
  status_.backup->location = "s3://old/demo";
  Show(kNoon);
  status_.backup = BackupReport{.location = "s3://old/demo"};
  EXPECT_EQ(Show(kNoon), 10);
  status_.backup->location = "s3://new/demo";
  EXPECT_EQ(Show(kNoon), nullptr);
}

TEST_F(ShownWindow, SurvivesTheLeaderButNotTheClusterId) {
  Ship(10, kNoon);
  Show(kNoon);
  status_.backup = BackupReport();
  EXPECT_EQ(Show(kNoon + 1h), 10);
  status_.cluster_id = ClusterId{2};
  EXPECT_EQ(Show(kNoon + 1h), nullptr);
}

}  // namespace
}  // namespace quorate::model
