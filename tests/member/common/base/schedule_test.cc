#include "member/common/base/schedule.h"

#include <absl/time/time.h>

#include <random>

#include "tests/support/matchers.h"

namespace quorate {
namespace {

constexpr const char* kMoment = "%Y-%m-%d %H:%M:%S";

std::string Due(std::string_view schedule, const std::string& after) {
  absl::Time time;
  EXPECT_TRUE(absl::ParseTime(kMoment, after, &time, nullptr));
  const absl::StatusOr<Schedule> parsed = Schedule::Parse(schedule);
  if (!parsed.ok()) return parsed.status().ToString();
  return absl::FormatTime(kMoment, absl::FromChrono(parsed->Next(absl::ToChronoTime(time))),
                          absl::UTCTimeZone());
}

TEST(Schedule, FindsTheNextTime) {
  const std::string friday = "2027-01-01 06:00:00";
  EXPECT_EQ(Due("0 */6 * * *", friday), "2027-01-01 12:00:00");
  EXPECT_EQ(Due("0 */6 * * *", "2027-01-01 05:59:59"), friday);
  EXPECT_EQ(Due(" 5,10-20/5\t* * * ?\r\n", "2027-01-01 06:10:00"), "2027-01-01 06:15:00");
  EXPECT_EQ(Due("50/5 * * * *", "2027-01-01 06:50:00"), "2027-01-01 06:55:00");
  EXPECT_EQ(Due("30 2 * MAR mon-wed", friday), "2027-03-01 02:30:00");
  EXPECT_EQ(Due("0 0 29 2 *", "2096-03-01 00:00:00"), "2104-02-29 00:00:00");
  EXPECT_EQ(Due("@weekly", friday), "2027-01-03 00:00:00");
  EXPECT_EQ(Due("@yearly", friday), "2028-01-01 00:00:00");
  EXPECT_EQ(Due("@every 1h30m", friday), "2027-01-01 07:30:00");
}

TEST(Schedule, TakesEitherKindOfDayIfBothAreRestricted) {
  EXPECT_EQ(Due("0 0 13 * fri", "2027-01-01 06:00:00"), "2027-01-08 00:00:00");
  EXPECT_EQ(Due("0 0 13 * fri", "2027-01-08 06:00:00"), "2027-01-13 00:00:00");
  EXPECT_EQ(Due("0 0 * * fri", "2027-01-08 06:00:00"), "2027-01-15 00:00:00");
}

TEST(Schedule, SaysWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "five fields"},
      {"0 0 0 * * *", "five fields"},
      {"TZ=CET 0 0 * * *", "UTC"},
      {"60 * * * *", "the minute must be from 0 to 59"},
      {"0 0 0 * *", "the day of the month must be from 1 to 31"},
      {"0,,5 * * * *", "the minute"},
      {"*/0 * * * *", "the step"},
      {"0 20-4 * * *", "backwards"},
      {"0 0 30 feb *", "no such day"},
      {"@every 0s", "from 1s"},
      {"@every inf", "from 1s"}};
  for (const auto& [text, fault] : cases) {
    EXPECT_THAT(Schedule::Parse(text), Fails(absl::StatusCode::kInvalidArgument, fault)) << text;
  }
}

TEST(Schedule, AgreesWithTryingEachMinute) {
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    std::mt19937_64 dice(seed);
    const int step = 1 + dice() % 40, hour = dice() % 24, weekday = dice() % 7;
    const std::string text = fmt::format("*/{} {}-23 * * {}", step, hour, weekday);
    const absl::Time start = absl::FromUnixSeconds(dice() % 2'000'000'000);
    absl::CivilMinute due = absl::ToCivilMinute(start, absl::UTCTimeZone()) + 1;
    // Abseil's week begins on Monday.
    while (due.minute() % step != 0 || due.hour() < hour ||
           (static_cast<int>(absl::GetWeekday(due)) + 1) % 7 != weekday) {
      ++due;
    }
    EXPECT_EQ(absl::FromChrono(Schedule::Parse(text)->Next(absl::ToChronoTime(start))),
              absl::FromCivil(due, absl::UTCTimeZone()))
        << text;
  }
}

}  // namespace
}  // namespace quorate
