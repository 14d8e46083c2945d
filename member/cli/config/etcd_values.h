// Setters for the flags whose odd values etcd accepts too. Where a value is replaced by another,
// the setter adds a warning to the Config.
#pragma once

#include <string_view>

#include "member/cli/config/config.h"
#include "member/common/base/status.h"

namespace quorate::cli {

absl::Status SetSnapshotCount(std::string_view text, Config& config);
absl::Status SetMaxLearners(std::string_view text, Config& config);
absl::Status SetQuota(std::string_view text, Config& config);
// Call it after the mode has been set.
absl::Status SetRetention(std::string_view text, Config& config);
absl::Status SetProgressInterval(std::string_view text, Config& config);
absl::Status SetCheckInterval(std::string_view text, Config& config);
absl::Status SetGates(std::string_view text, Config& config);
// "simple", or "jwt" and its options.
absl::Status SetTokenKind(std::string_view text, Config& config);
absl::Status SetTokenTtl(std::string_view text, Config& config);
absl::Status SetBcryptCost(std::string_view text, Config& config);
absl::Status SetMetricsLevel(std::string_view text, Config& config);

}  // namespace quorate::cli
