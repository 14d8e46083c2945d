#include "member/common/commands/quota.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include <cmath>

#include "member/common/base/escape.h"
#include "member/common/client/quota_methods.h"
#include "member/common/reports/json.h"
#include "member/common/reports/table.h"

namespace quorate::commands {
namespace {

using admin::v1::Quota;

absl::StatusOr<Quota> QuotaOf(const QuotaOptions& options) {
  const bool deletes = options.verb == QuotaOptions::Verb::kDelete;
  if (options.prefix.has_value() == options.user.has_value()) {
    return absl::InvalidArgumentError("give either --prefix, or --name for a user");
  }
  if (!deletes && (options.bytes.has_value() != options.prefix.has_value() ||
                   options.requests_per_second.has_value() != options.user.has_value())) {
    return absl::InvalidArgumentError(
        "--prefix goes with --bytes, and --name with --requests-per-second");
  }
  Quota quota;
  options.prefix ? quota.set_prefix(*options.prefix) : quota.set_user(*options.user);
  if (options.requests_per_second) quota.set_limit(*options.requests_per_second);
  if (options.bytes) {
    QUORATE_ASSIGN_OR_RETURN(const uint64_t bytes, ParseBytes(*options.bytes));
    quota.set_limit(bytes);
  }
  return quota;
}

std::string QuotasAsJson(const admin::v1::ListQuotasResponse& listed) {
  reports::Json quotas = reports::Json::array();
  for (const Quota& quota : listed.quotas()) {
    reports::Json& json = quotas.emplace_back();
    if (quota.has_user()) {
      reports::SetBytes(json, "user", quota.user());
      json["requestsPerSecond"] = quota.limit();
    } else {
      reports::SetBytes(json, "prefix", quota.prefix());
      json["bytes"] = quota.limit();
      json["usedBytes"] = quota.used_bytes();
    }
  }
  return reports::JsonText({{"quotas", std::move(quotas)}});
}

std::string QuotasAsText(const admin::v1::ListQuotasResponse& listed) {
  if (listed.quotas().empty()) return "There are no quotas.\n";
  std::vector<reports::Row> rows = {{"KIND", "LIMIT", "USED", "NAME"}};
  for (const Quota& quota : listed.quotas()) {
    if (quota.has_user()) {
      rows.push_back({"user", fmt::format("{}/s", quota.limit()), "-", EscapedIfOdd(quota.user())});
    } else {
      rows.push_back({"prefix", reports::FormatBytes(quota.limit()),
                      reports::FormatBytes(quota.used_bytes()), EscapedIfOdd(quota.prefix())});
    }
  }
  return reports::Table(rows);
}

}  // namespace

absl::StatusOr<uint64_t> ParseBytes(const std::string& text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  absl::string_view number = absl::StripSuffix(lower, "b");
  const bool binary = absl::ConsumeSuffix(&number, "i");
  const size_t power = number.empty() ? 0 : std::string_view("kmgt").find(number.back()) + 1;
  number.remove_suffix(power > 0 ? 1 : 0);
  double amount = 0;
  if (number.find_first_not_of("0123456789. ") == number.npos &&
      absl::SimpleAtod(number, &amount) &&
      (power > 0 || (!binary && number.find('.') == number.npos))) {
    amount *= std::pow(binary ? 1024 : 1000, power);
    if (amount >= 1 && amount <= 0x1p53) return std::llround(amount);
  }
  return absl::InvalidArgumentError(fmt::format(
      "--bytes {} is not a size from 1 byte; write it as 1000000, 500MB or 1.5GiB", Escaped(text)));
}

absl::Status RunQuota(const Context& context, const QuotaOptions& options) {
  if (options.verb != QuotaOptions::Verb::kList) {
    QUORATE_ASSIGN_OR_RETURN(const Quota quota, QuotaOf(options));
    QUORATE_RETURN_IF_ERROR(context.Call(client::kSetQuota, quota).status());
  }
  QUORATE_ASSIGN_OR_RETURN(const auto listed, context.Call(client::kListQuotas, {}));
  return context.print(context.json ? QuotasAsJson(listed) : QuotasAsText(listed));
}

}  // namespace quorate::commands
