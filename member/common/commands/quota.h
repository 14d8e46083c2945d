#pragma once

#include "member/common/commands/context.h"

namespace quorate::commands {

struct QuotaOptions {
  enum class Verb { kSet, kList, kDelete };

  Verb verb{};
  std::optional<std::string> prefix;
  std::optional<std::string> user;
  std::optional<std::string> bytes;
  std::optional<uint64_t> requests_per_second;
};

// Reads a size such as 1000, 500MB or 1.5GiB.
absl::StatusOr<uint64_t> ParseBytes(const std::string& text);

// Makes the change, if there is one, and shows the quotas.
absl::Status RunQuota(const Context& context, const QuotaOptions& options);

}  // namespace quorate::commands
