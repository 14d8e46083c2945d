#include "member/cli/values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <fmt/format.h>

#include <algorithm>

#include "member/base/quote.h"

namespace quorate::cli {
namespace {

// Far enough from the end of a Duration that sums with it do not overflow.
constexpr absl::Duration kLongestPeriod = absl::Hours(24 * 365 * 100);

absl::Status SetJwtOption(const std::string& item, service::JwtOptions& options) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(item, absl::MaxSplits('=', 1));
  const auto& [name, value] = parts;
  QUORATE_RETURN_IF_ERROR(Choice(name, {"sign-method", "priv-key", "pub-key", "ttl"}).status());
  if (name == "sign-method") options.method = value;
  if (name == "priv-key") options.private_key_file = value;
  if (name == "pub-key") options.public_key_file = value;
  if (name == "ttl") {
    QUORATE_ASSIGN_OR_RETURN(options.ttl, Period(value));
    if (options.ttl < std::chrono::seconds(1)) {
      return absl::InvalidArgumentError("ttl must be at least 1s");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> Text(std::string_view text) { return std::string(text); }

absl::StatusOr<bool> Switch(std::string_view text) {
  // YAML has these two beside the spellings that Abseil knows.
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
  absl::Duration period;
  const bool valid = absl::ParseDuration(AbslView(text), &period) && period <= kLongestPeriod &&
                     (period == absl::ZeroDuration() || period >= absl::Milliseconds(1));
  if (valid) return absl::ToChronoNanoseconds(period);
  return absl::InvalidArgumentError(fmt::format(
      "{} must be 0, or a time from 1ms to 100 years with its unit, such as 30s or 1h30m",
      Quoted(text)));
}

absl::StatusOr<Duration> PeriodIn(Duration unit, std::string_view text, int64_t least,
                                  int64_t most) {
  const absl::StatusOr<Duration> period = Period(text);
  if (period.ok() && *period >= least * unit && *period <= most * unit) return *period;
  QUORATE_ASSIGN_OR_RETURN(const int64_t count, WholeNumber(text, least, most));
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
  return urls;
}

absl::StatusOr<std::vector<net::Url>> SomeUrls(std::string_view text) {
  if (List(text).empty()) return absl::InvalidArgumentError("give at least one URL");
  return Urls(text);
}

absl::StatusOr<std::vector<InitialPeer>> Peers(std::string_view text) {
  std::vector<InitialPeer> peers;
  for (const std::string& item : List(text)) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos) {
      return absl::InvalidArgumentError(
          fmt::format("{} must be written as NAME=URL", Quoted(item)));
    }
    QUORATE_ASSIGN_OR_RETURN(net::Url url, net::Url::Parse(item.substr(equals + 1)));
    peers.push_back({item.substr(0, equals), std::move(url)});
  }
  return peers;
}

absl::StatusOr<std::optional<service::JwtOptions>> TokenKind(std::string_view text) {
  const std::vector<std::string> items = List(text);
  if (items.empty() || items == std::vector<std::string>{"simple"}) return std::nullopt;
  if (items[0] != "jwt") {
    return absl::InvalidArgumentError("write simple, or jwt,sign-method=RS256,priv-key=PATH");
  }
  service::JwtOptions options;
  for (size_t i = 1; i < items.size(); ++i)
    QUORATE_RETURN_IF_ERROR(SetJwtOption(items[i], options));
  return options;
}

}  // namespace quorate::cli
