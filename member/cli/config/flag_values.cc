#include "member/cli/config/flag_values.h"

#include <absl/strings/str_split.h>

namespace quorate::cli {
namespace {

absl::Status SetJwtOption(const std::string& item, service::JwtOptions& options) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(item, absl::MaxSplits('=', 1));
  const auto& [name, value] = parts;
  QUORATE_RETURN_IF_ERROR(
      flags::Choice(name, {"sign-method", "priv-key", "pub-key", "ttl"}).status());
  if (name == "sign-method") options.method = value;
  if (name == "priv-key") options.private_key_file = value;
  if (name == "pub-key") options.public_key_file = value;
  if (name == "ttl") {
    QUORATE_ASSIGN_OR_RETURN(options.ttl, flags::Period(value));
    if (options.ttl < std::chrono::seconds(1)) {
      return absl::InvalidArgumentError("ttl must be at least 1s");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<service::JwtOptions>> TokenKind(std::string_view text) {
  const std::vector<std::string> items = flags::List(text);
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
