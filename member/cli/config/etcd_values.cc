#include "member/cli/config/etcd_values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <limits>

#include "member/common/base/errors.h"
#include "member/common/base/quote.h"
#include "member/common/flags/go_syntax.h"
#include "member/common/flags/values.h"

namespace quorate::cli {
namespace {

// Leaves client certificates as the only way to log in.
class NoTokens final : public replica::TokenSigner {
 public:
  absl::StatusOr<std::string> Sign(const Claims& /*claims*/, WallTime /*now*/) override {
    return errors::AuthFailed();
  }
  std::optional<Claims> Verify(std::string_view /*token*/, WallTime /*now*/) override {
    return std::nullopt;
  }
};

constexpr int64_t kLargestCount = std::numeric_limits<int32_t>::max();
constexpr Duration kShortestPeriod = std::chrono::milliseconds(1);

absl::Status WarnOfValue(Config& config, std::string flag, std::string reason) {
  config.warnings.push_back({"unusual value", std::move(flag), std::move(reason)});
  return absl::OkStatus();
}

std::pair<std::string, std::string> NameAndValue(const std::string& item) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(item, absl::MaxSplits('=', 1));
  return {std::string(absl::StripAsciiWhitespace(parts.first)),
          std::string(absl::StripAsciiWhitespace(parts.second))};
}

absl::Status SetJwtOption(const std::string& item, Config& config) {
  const auto [name, value] = NameAndValue(item);
  service::JwtOptions& options = *config.jwt;
  if (name == "sign-method") {
    options.method = value;
  } else if (name == "priv-key") {
    options.private_key_file = value;
  } else if (name == "pub-key") {
    options.public_key_file = value;
  } else if (name != "ttl") {
    return WarnOfValue(config, "--auth-token",
                       fmt::format("{} is ignored; the options are sign-method, priv-key, pub-key "
                                   "and ttl",
                                   Quoted(name)));
  } else if (!value.empty()) {
    QUORATE_ASSIGN_OR_RETURN(const Duration ttl, flags::GoDuration(value));
    options.ttl = std::max<Duration>(ttl, std::chrono::seconds(1));
    if (options.ttl != ttl) return WarnOfValue(config, "--auth-token", "ttl is raised to 1s");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status SetSnapshotCount(std::string_view text, Config& config) {
  QUORATE_ASSIGN_OR_RETURN(const int64_t count, flags::GoIntegerUpTo(text, kLargestCount));
  if (count != 0) config.replica.snapshot_count = count;
  return absl::OkStatus();
}

absl::Status SetMaxLearners(std::string_view text, Config& config) {
  constexpr int64_t kMost = 32;
  QUORATE_ASSIGN_OR_RETURN(const int64_t count, flags::GoInteger(text));
  config.replica.max_learners = static_cast<int>(std::clamp<int64_t>(count, 0, kMost));
  if (count <= kMost) return absl::OkStatus();
  return WarnOfValue(config, "--max-learners", fmt::format("at most {} are allowed", kMost));
}

absl::Status SetQuota(std::string_view text, Config& config) {
  QUORATE_ASSIGN_OR_RETURN(const int64_t bytes, flags::GoInteger(text));
  if (bytes != 0) config.replica.quota_bytes = bytes;
  return absl::OkStatus();
}

absl::Status SetRetention(std::string_view text, Config& config) {
  constexpr char kFlag[] = "--auto-compaction-retention";
  replica::AutoCompaction& compaction = config.replica.auto_compaction;
  if (text.empty()) return absl::OkStatus();
  // Unlike etcd's other numbers, this one is always decimal.
  if (const auto count = flags::WholeNumber(text, 0, std::numeric_limits<int64_t>::max());
      count.ok()) {
    constexpr Duration kHour = std::chrono::hours(1);
    if (config.compact_by_revision) {
      compaction.keep_revisions = *count;
    } else {
      compaction.keep_time = std::min(*count, flags::kLongestPeriod / kHour) * kHour;
    }
    return absl::OkStatus();
  }
  QUORATE_ASSIGN_OR_RETURN(const Duration period, flags::GoDuration(text));
  if (period == Duration{}) return absl::OkStatus();
  if (period < Duration{}) return WarnOfValue(config, kFlag, "it is negative, so all is kept");
  if (!config.compact_by_revision) {
    compaction.keep_time = std::max(period, kShortestPeriod);
    return absl::OkStatus();
  }
  compaction.keep_revisions = std::chrono::nanoseconds(period).count();
  return WarnOfValue(config, kFlag,
                     fmt::format("in revision mode, {} keeps {} revisions, as in etcd", text,
                                 compaction.keep_revisions));
}

absl::Status SetProgressInterval(std::string_view text, Config& config) {
  QUORATE_ASSIGN_OR_RETURN(const Duration period, flags::GoDuration(text));
  if (period <= Duration{}) return absl::OkStatus();
  config.replica.watch_progress_interval =
      std::max<Duration>(period, std::chrono::milliseconds(100));
  return absl::OkStatus();
}

absl::Status SetCheckInterval(std::string_view text, Config& config) {
  QUORATE_ASSIGN_OR_RETURN(const Duration period, flags::GoDuration(text));
  // Zero is etcd's default, so people often write it without meaning "never".
  if (period == Duration{}) return absl::OkStatus();
  if (period < kShortestPeriod) {
    return WarnOfValue(config, "--corrupt-check-time",
                       fmt::format("{} is below 1ms, so the default applies", text));
  }
  config.replica.hash_check_interval = period;
  return absl::OkStatus();
}

absl::Status SetGates(std::string_view text, Config& config) {
  for (const std::string& item : flags::List(text)) {
    const auto [gate, value] = NameAndValue(item);
    QUORATE_RETURN_IF_ERROR(
        flags::Choice(gate, {"InitialCorruptCheck", "CompactHashCheck", "LeaseCheckpoint",
                             "LeaseCheckpointPersist", "StopGRPCServiceOnDefrag",
                             "TxnModeWriteWithSharedBuffer", "SetMemberLocalAddr",
                             "FastLeaseKeepAlive", "PriorityRequest", "AllAlpha", "AllBeta"})
            .status());
    if (!flags::Switch(value).ok()) {
      return absl::InvalidArgumentError(fmt::format("write {0}=true or {0}=false", gate));
    }
  }
  if (!text.empty()) {
    config.warnings.push_back({"flag has no effect", "--feature-gates",
                               "corruption checks and lease checkpoints need no gate, Defragment "
                               "does not block clients, and peers may dial from any address"});
  }
  return absl::OkStatus();
}

absl::Status SetTokenKind(std::string_view text, Config& config) {
  const std::vector<std::string> items = flags::List(text);
  if (items.empty()) {
    config.replica.token_signer = std::make_shared<NoTokens>();
    return WarnOfValue(config, "--auth-token",
                       "it is empty, so as in etcd nobody can log in with a password");
  }
  if (items[0] == "simple") {
    if (items.size() == 1) return absl::OkStatus();
    return WarnOfValue(config, "--auth-token", "simple takes no options; see --auth-token-ttl");
  }
  if (items[0] != "jwt") {
    return absl::InvalidArgumentError("write simple, or jwt,sign-method=RS256,priv-key=PATH");
  }
  config.jwt.emplace();
  for (size_t i = 1; i < items.size(); ++i) QUORATE_RETURN_IF_ERROR(SetJwtOption(items[i], config));
  return absl::OkStatus();
}

absl::Status SetTokenTtl(std::string_view text, Config& config) {
  constexpr Duration kSecond = std::chrono::seconds(1);
  if (const auto seconds = flags::GoIntegerUpTo(text, kLargestCount); seconds.ok()) {
    if (*seconds != 0) config.replica.token_ttl = *seconds * kSecond;
    return absl::OkStatus();
  }
  QUORATE_ASSIGN_OR_RETURN(config.replica.token_ttl,
                           flags::PeriodIn(kSecond, text, 1, kLargestCount));
  return absl::OkStatus();
}

absl::Status SetBcryptCost(std::string_view text, Config& config) {
  QUORATE_ASSIGN_OR_RETURN(const int64_t cost, flags::GoInteger(text));
  if (cost < 4 || cost > 31) {
    return WarnOfValue(config, "--bcrypt-cost", "it is not from 4 to 31, so the default applies");
  }
  config.replica.bcrypt_cost = static_cast<int>(cost);
  return absl::OkStatus();
}

absl::Status SetMetricsLevel(std::string_view text, Config& config) {
  config.extensive_metrics = text == "extensive";
  if (config.extensive_metrics || text == "basic") return absl::OkStatus();
  return WarnOfValue(config, "--metrics",
                     fmt::format("{} is not extensive, so it means basic", Quoted(text)));
}

}  // namespace quorate::cli
