#include "member/common/base/schedule.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>

#include <algorithm>
#include <span>
#include <vector>

#include "member/common/base/quote.h"

namespace quorate {
namespace {

struct CronField {
  std::string_view name;
  int least;
  int most;
  // Names for the values, starting at `least`.
  std::span<const std::string_view> words;
};

constexpr std::string_view kMonthWords[] = {"jan", "feb", "mar", "apr", "may", "jun",
                                            "jul", "aug", "sep", "oct", "nov", "dec"};
constexpr std::string_view kDayWords[] = {"sun", "mon", "tue", "wed", "thu", "fri", "sat"};
constexpr CronField kCronFields[] = {{"minute", 0, 59},
                                     {"hour", 0, 23},
                                     {"day of the month", 1, 31},
                                     {"month", 1, 12, kMonthWords},
                                     {"day of the week", 0, 6, kDayWords}};

using Shorthand = std::pair<std::string_view, std::string_view>;
constexpr Shorthand kShorthands[] = {{"@yearly", "0 0 1 1 *"},  {"@annually", "0 0 1 1 *"},
                                     {"@monthly", "0 0 1 * *"}, {"@weekly", "0 0 * * 0"},
                                     {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
                                     {"@hourly", "0 * * * *"}};

// From one 29 February to the next, it can be eight years.
constexpr std::chrono::days kLongestWait{8 * 366};

struct CronValues {
  std::bitset<64> set;
  // The field was "*". For the day of the month and the day of the week, that differs from listing
  // all values.
  bool any = false;
};

absl::StatusOr<int> CronValue(const std::string& text, const CronField& field) {
  const auto word = std::ranges::find(field.words, text);
  if (word != field.words.end()) return field.least + static_cast<int>(word - field.words.begin());
  int value = 0;
  if (absl::SimpleAtoi(text, &value) && value >= field.least && value <= field.most) return value;
  return absl::InvalidArgumentError(fmt::format("the {} must be from {} to {}, not {}", field.name,
                                                field.least, field.most, Quoted(text)));
}

// "*", "5" or "5-20", each perhaps with a step such as "/3".
absl::Status AddCronRange(const std::string& item, const CronField& field, CronValues& values) {
  const std::vector<std::string> parts = absl::StrSplit(item, absl::MaxSplits('/', 1));
  int step = 1;
  if (parts.size() == 2 && (!absl::SimpleAtoi(parts[1], &step) || step < 1)) {
    return absl::InvalidArgumentError(
        fmt::format("the step in {} must be 1 or more", Quoted(item)));
  }
  int first = field.least;
  int last = field.most;
  if (parts[0] == "*" || parts[0] == "?") {
    values.any = values.any || step == 1;
  } else {
    const std::vector<std::string> ends = absl::StrSplit(parts[0], absl::MaxSplits('-', 1));
    QUORATE_ASSIGN_OR_RETURN(first, CronValue(ends[0], field));
    if (ends.size() == 2 || parts.size() == 1) {
      QUORATE_ASSIGN_OR_RETURN(last, CronValue(ends.back(), field));
    }
  }
  if (first > last) return absl::InvalidArgumentError(Quoted(item) + " runs backwards");
  for (int64_t value = first; value <= last; value += step) values.set.set(value);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<CronValues>> CronValuesOf(const std::vector<std::string>& words) {
  if (words.size() != std::size(kCronFields)) {
    return absl::InvalidArgumentError("it needs five fields, and is in UTC");
  }
  std::vector<CronValues> values(words.size());
  for (size_t i = 0; i < words.size(); ++i) {
    for (const absl::string_view item : absl::StrSplit(words[i], ',')) {
      QUORATE_RETURN_IF_ERROR(AddCronRange(std::string(item), kCronFields[i], values[i]));
    }
  }
  return values;
}

}  // namespace

absl::StatusOr<Schedule> Schedule::Parse(std::string_view text) {
  const auto invalid = [text](std::string_view fault) {
    return absl::InvalidArgumentError(fmt::format(
        R"({} is not a valid schedule: {}; write one such as "0 */6 * * *" or "@every 6h")",
        Quoted(text), fault));
  };
  const std::vector<std::string> words = absl::StrSplit(
      absl::AsciiStrToLower(AbslView(text)), absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
  Schedule schedule;
  if (words.size() == 2 && words[0] == "@every") {
    absl::Duration every;
    if (!absl::ParseDuration(words[1], &every) || every < absl::Seconds(1) ||
        every > absl::FromChrono(std::chrono::hours(kLongestWait))) {
      return invalid("the time must be from 1s to 8 years");
    }
    schedule.every_ = absl::ToChronoNanoseconds(every);
    return schedule;
  }
  for (const auto& [shorthand, meaning] : kShorthands) {
    if (words.size() == 1 && words[0] == shorthand) return Parse(meaning);
  }
  const absl::StatusOr<std::vector<CronValues>> values = CronValuesOf(words);
  if (!values.ok()) return invalid(Message(values.status()));
  schedule.minutes_ = (*values)[0].set;
  schedule.hours_ = (*values)[1].set;
  schedule.days_ = (*values)[2].set;
  schedule.months_ = (*values)[3].set;
  schedule.weekdays_ = (*values)[4].set;
  schedule.either_day_ = !(*values)[2].any && !(*values)[4].any;
  if (schedule.Next(WallTime()) == WallTime::max()) return invalid("no such day comes");
  return schedule;
}

WallTime Schedule::Next(WallTime time) const {
  if (every_ != Duration{}) return time + every_;
  const auto today = std::chrono::floor<std::chrono::days>(time);
  for (auto day = today; day <= today + kLongestWait; ++day) {
    if (!IsDueOn(day)) continue;
    for (int minute = 0; minute < 24 * 60; ++minute) {
      const WallTime due = day + std::chrono::minutes(minute);
      if (hours_[minute / 60] && minutes_[minute % 60] && due > time) return due;
    }
  }
  return WallTime::max();
}

bool Schedule::IsDueOn(std::chrono::sys_days day) const {
  const std::chrono::year_month_day date(day);
  const bool by_date = days_[static_cast<unsigned>(date.day())];
  const bool by_weekday = weekdays_[std::chrono::weekday(day).c_encoding()];
  return months_[static_cast<unsigned>(date.month())] &&
         (either_day_ ? by_date || by_weekday : by_date && by_weekday);
}

}  // namespace quorate
