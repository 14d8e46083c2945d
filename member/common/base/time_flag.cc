#include "member/common/base/time_flag.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include <optional>

#include "member/common/base/quote.h"

namespace quorate {
namespace {

std::optional<absl::Duration> ParseAge(absl::string_view text) {
  uint32_t days = 0;
  absl::Duration age;
  if (absl::ConsumeSuffix(&text, "d") ? !absl::SimpleAtoi(text, &days)
                                      : !absl::ParseDuration(text, &age)) {
    return std::nullopt;
  }
  age += days * absl::Hours(24);
  return age > absl::ZeroDuration() ? std::optional(age) : std::nullopt;
}

std::optional<absl::Time> ParseMoment(absl::string_view text, WallTime now) {
  if (absl::ConsumePrefix(&text, "-")) {
    const std::optional<absl::Duration> age = ParseAge(text);
    if (!age) return std::nullopt;
    return absl::FromUnixMillis(absl::ToUnixMillis(absl::FromChrono(now) - *age));
  }
  // The second is as `date --rfc-3339` prints it.
  for (const char* format : {"%E4Y-%m-%d%ET%H:%M:%E*S %Ez", "%E4Y-%m-%d %H:%M:%E*S %Ez"}) {
    if (absl::Time time; absl::ParseTime(format, text, &time, nullptr)) return time;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<absl::Time> ParseTimeFlag(const std::string& text, WallTime now) {
  const std::optional<absl::Time> time = ParseMoment(absl::StripAsciiWhitespace(text), now);
  if (time && *time > absl::UnixEpoch() && *time < absl::InfiniteFuture()) return *time;
  return absl::InvalidArgumentError(
      fmt::format("--time {} is not a time with a zone; write it as 2027-01-04T10:00:00Z or "
                  "2027-01-04T11:00:00+01:00, or count back from now, as in -10m or -2d",
                  Quoted(text)));
}

}  // namespace quorate
