#include "member/common/flags/go_syntax.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>
#include <string>

#include "member/common/base/quote.h"

namespace quorate::flags {
namespace {

// Removes a prefix that names the base, and returns the base.
int TakeBase(std::string& digits) {
  if (digits.size() < 2 || digits[0] != '0') return 10;
  const char letter = absl::ascii_tolower(digits[1]);
  const int base = letter == 'x' ? 16 : letter == 'o' ? 8 : letter == 'b' ? 2 : 0;
  digits.erase(0, base == 0 ? 1 : 2);
  return base == 0 ? 8 : base;
}

std::optional<uint64_t> ReadMagnitude(std::string digits) {
  // An underscore stands between digits, or after the prefix.
  if (digits.starts_with('_') || digits.ends_with('_') || digits.find("__") != digits.npos) {
    return std::nullopt;
  }
  const int base = TakeBase(digits);
  std::erase(digits, '_');
  uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  const std::from_chars_result read = std::from_chars(digits.data(), end, value, base);
  return read.ec == std::errc() && read.ptr == end ? std::optional(value) : std::nullopt;
}

}  // namespace

absl::StatusOr<int64_t> GoInteger(std::string_view text) {
  const std::string_view trimmed = StdView(absl::StripAsciiWhitespace(AbslView(text)));
  const bool negative = trimmed.starts_with('-');
  const std::optional<uint64_t> magnitude =
      ReadMagnitude(std::string(trimmed.substr(negative || trimmed.starts_with('+') ? 1 : 0)));
  if (!magnitude) {
    return absl::InvalidArgumentError(
        fmt::format("{} must be a whole number{}", Quoted(text),
                    trimmed.starts_with('0') ? ", and after a leading 0 it is octal" : ""));
  }
  const auto value =
      static_cast<int64_t>(std::min<uint64_t>(*magnitude, std::numeric_limits<int64_t>::max()));
  return negative ? -value : value;
}

absl::StatusOr<int64_t> GoIntegerIn(std::string_view text, int64_t least, int64_t most) {
  QUORATE_ASSIGN_OR_RETURN(const int64_t value, GoInteger(text));
  if (value >= least && value <= most) return value;
  return absl::InvalidArgumentError(
      fmt::format("{} must be a whole number from {} to {}", Quoted(text), least, most));
}

absl::StatusOr<int64_t> GoIntegerUpTo(std::string_view text, int64_t most) {
  QUORATE_ASSIGN_OR_RETURN(const int64_t value, GoInteger(text));
  if (value >= 0) return std::min(value, most);
  return absl::InvalidArgumentError(fmt::format("{} must not be negative", Quoted(text)));
}

absl::StatusOr<Duration> GoDuration(std::string_view text) {
  // Go also takes the micro sign and the Greek mu, and Abseil also takes "inf".
  const std::string ascii =
      absl::StrReplaceAll(AbslView(text), {{"\u00b5s", "us"}, {"\u03bcs", "us"}});
  absl::Duration period;
  if (!absl::ParseDuration(ascii, &period) || text.ends_with("inf")) {
    return absl::InvalidArgumentError(
        fmt::format("{} must be 0, or a time with its unit, such as 30s or 1h30m", Quoted(text)));
  }
  const absl::Duration longest = absl::FromChrono(kLongestPeriod);
  return absl::ToChronoNanoseconds(std::clamp(period, -longest, longest));
}

}  // namespace quorate::flags
