#include "operator/plugin/requests.h"

#include "tests/support/matchers.h"

namespace quorate::plugin {
namespace {

absl::StatusOr<Request> RestoreWith(const Options& options) {
  const Json resource = Json::parse(
      R"({"metadata": {"name": "demo"}, "spec": {"backup": {}}, "status": {"clusterID": "c1"}})");
  return RestoreRequest(resource, options);
}

TEST(Restore, TakesATimeAsPeopleAndProgramsWriteIt) {
  for (const char* time : {"2027-01-04T10:00:00Z", "2027-01-04t10:00:00z", "2027-01-04 10:00:00Z",
                           "2027-01-04T11:00:00+01:00", "2027-01-04 05:00:00 -0500",
                           "2027-01-04T10:00:00.000Z", " 2027-01-04T10:00:00Z\r\n"}) {
    const absl::StatusOr<Request> restore = RestoreWith({.time = time});
    ASSERT_OK(restore);
    EXPECT_EQ(restore->spec["time"], "2027-01-04T10:00:00Z") << time;
  }
}

TEST(Restore, CountsARelativeTimeBackFromNow) {
  const WallTime noon(std::chrono::seconds(1800014400));
  EXPECT_EQ(RestoreWith({.time = "-10m", .now = noon})->spec["time"], "2027-01-15T11:50:00Z");
  EXPECT_EQ(RestoreWith({.time = "-2d", .now = noon})->spec["time"], "2027-01-13T12:00:00Z");
  for (const char* time : {"10m", "+10m", "-10", "--10m", "-0s", "-inf", "-"}) {
    EXPECT_FALSE(RestoreWith({.time = time, .now = noon}).ok()) << time;
  }
}

TEST(Restore, NamesTheTimelineButNeverAnEmptyOne) {
  EXPECT_EQ(RestoreWith({.timeline = "t"})->spec["timeline"], "t");
  EXPECT_FALSE(RestoreWith({.timeline = ""}).ok());
}

TEST(Restore, RefusesATimeThatCouldMeanTwoThingsOrNothing) {
  for (const char* time : {"2027-01-04T10:00:00", "2027-01-04", "04/01/2027 10:00:00Z", "10:00", "",
                           "27-01-04T10:00:00Z", "2027-02-30T10:00:00Z", "2027-01-04 10:00:00 CET",
                           "infinite-future", "infinite-past", "1798000000"}) {
    EXPECT_THAT(RestoreWith({.time = time}), Fails(absl::StatusCode::kInvalidArgument, "a zone"))
        << time;
  }
}

TEST(Restore, TakesARevisionOnlyAsAWholeDecimalNumber) {
  EXPECT_EQ(RestoreWith({.revision = "9007199254740993"})->spec["revision"].dump(),
            "9007199254740993");
  for (const char* revision :
       {"", "0", "-1", "1,234", "1.234", "1e3", "0x10", "9223372036854775808"}) {
    EXPECT_THAT(RestoreWith({.revision = revision}),
                Fails(absl::StatusCode::kInvalidArgument, "whole number"))
        << revision;
  }
}

}  // namespace
}  // namespace quorate::plugin
