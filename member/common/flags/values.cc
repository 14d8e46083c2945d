#include "member/common/flags/values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "member/common/base/quote.h"
#include "member/common/flags/go_syntax.h"

namespace quorate::flags {

absl::Status About(std::string_view source, const absl::Status& status) {
  return absl::InvalidArgumentError(fmt::format("{}: {}", source, Message(status)));
}

absl::StatusOr<std::string> Text(std::string_view text) { return std::string(text); }

absl::StatusOr<bool> Switch(std::string_view text) {
  // YAML also has "on" and "off", which Abseil does not accept.
  const std::string lower = absl::AsciiStrToLower(AbslView(text));
  if (lower == "on" || lower == "off") return lower == "on";
  bool value = false;
  if (absl::SimpleAtob(lower, &value)) return value;
  return absl::InvalidArgumentError(fmt::format("{} must be true or false", Quoted(text)));
}

std::vector<std::string> List(std::string_view text) {
  std::vector<std::string> items = absl::StrSplit(AbslView(text), ',', absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

absl::StatusOr<int64_t> WholeNumber(std::string_view text, int64_t least, int64_t most) {
  int64_t value = 0;
  if (absl::SimpleAtoi(AbslView(text), &value) && value >= least && value <= most) return value;
  return absl::InvalidArgumentError(
      fmt::format("{} must be a whole number from {} to {}", Quoted(text), least, most));
}

absl::StatusOr<Duration> Period(std::string_view text) {
  absl::StatusOr<Duration> period = GoDuration(text);
  if (period.ok() && (*period == Duration{} || *period >= std::chrono::milliseconds(1)))
    return period;
  return absl::InvalidArgumentError(fmt::format(
      "{} must be 0, or a time of at least 1ms with its unit, such as 30s or 1h30m", Quoted(text)));
}

absl::StatusOr<Duration> PeriodIn(Duration unit, std::string_view text, int64_t least,
                                  int64_t most) {
  const absl::StatusOr<Duration> period = Period(text);
  if (period.ok() && *period >= least * unit && *period <= most * unit) return *period;
  QUORATE_ASSIGN_OR_RETURN(const int64_t count, GoIntegerIn(text, least, most));
  return count * unit;
}

absl::StatusOr<size_t> Choice(std::string_view text, const std::vector<std::string_view>& choices) {
  const auto found = std::ranges::find(choices, text);
  if (found != choices.end()) return found - choices.begin();
  return absl::InvalidArgumentError(fmt::format("{} must be {} or {}", Quoted(text),
                                                fmt::join(choices.begin(), choices.end() - 1, ", "),
                                                choices.back()));
}

absl::StatusOr<std::vector<net::Url>> Urls(std::string_view text) {
  std::vector<net::Url> urls;
  for (const std::string& item : List(text)) {
    QUORATE_ASSIGN_OR_RETURN(net::Url url, net::Url::Parse(item));
    if (std::ranges::count(urls, url) == 0) urls.push_back(std::move(url));
  }
  std::ranges::sort(urls, {}, &net::Url::text);
  return urls;
}

absl::StatusOr<std::vector<net::Url>> UrlsWithoutLogin(std::string_view text) {
  if (text.find('@') == text.npos) return Urls(text);
  return absl::InvalidArgumentError("a URL may not hold a user or a password");
}

absl::StatusOr<uint32_t> Streams(std::string_view text) {
  constexpr int64_t kLargest = std::numeric_limits<int32_t>::max();
  QUORATE_ASSIGN_OR_RETURN(const int64_t count, GoIntegerUpTo(text, kLargest));
  return static_cast<uint32_t>(count == 0 ? kLargest : count);
}

absl::StatusOr<int> Years(std::string_view text) {
  QUORATE_ASSIGN_OR_RETURN(const int64_t years, GoIntegerUpTo(text, 1000));
  return std::max(static_cast<int>(years), 1);
}

absl::StatusOr<std::string> Ciphers(std::string_view text) {
  return List(text).empty() ? net::TlsOptions().ciphers : net::CipherList(List(text));
}

absl::StatusOr<net::TlsVersion> TlsVersion(std::string_view text) {
  if (text.empty()) return net::TlsVersion::k12;
  QUORATE_ASSIGN_OR_RETURN(const size_t position, Choice(text, {"TLS1.2", "TLS1.3"}));
  return static_cast<net::TlsVersion>(position);
}

absl::StatusOr<net::TlsVersion> MaxTlsVersion(std::string_view text) {
  return text.empty() ? net::TlsVersion::k13 : TlsVersion(text);
}

}  // namespace quorate::flags
