#include "member/common/commands/context.h"

#include <thread>

#include "member/common/base/escape.h"
#include "member/common/client/past_methods.h"
#include "member/common/etcd/key_range.h"

namespace quorate::commands {

absl::Status KeyChoice::Validate() const {
  if (archive_url == "") return absl::InvalidArgumentError("--archive is empty");
  // Even if the archive is not needed: after an unset variable, this is the next flag.
  if (archive_url && archive_url->find("://") == std::string::npos) {
    return absl::InvalidArgumentError(fmt::format(
        "--archive {} is not a URL, such as s3://BUCKET/PREFIX", Escaped(*archive_url)));
  }
  if (prefix || !key.empty()) return absl::OkStatus();
  return absl::InvalidArgumentError("KEY is empty; for all keys, add --prefix");
}

std::string KeyChoice::First() const { return key.empty() ? std::string(1, '\0') : key; }

std::string KeyChoice::RangeEnd() const { return prefix ? etcd::PrefixEnd(key) : ""; }

absl::Status AwaitUpload(const Context& context, int64_t revision, bool own_archive) {
  const Instant deadline = SystemClock().Now() + kCallDeadline;
  while (true) {
    QUORATE_ASSIGN_OR_RETURN(const auto cluster, context.Call(client::kDescribePast, {}));
    if (!cluster.has_pending_after() || cluster.pending_after() >= revision)
      return absl::OkStatus();
    const std::string lag = fmt::format(
        "the members still hold the revisions after {} for the backup, and have not uploaded them",
        cluster.pending_after());
    if (SystemClock().Now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    } else if (own_archive) {
      return absl::UnavailableError(lag + "; try again when the backup has caught up");
    } else {
      context.tell("The archive may be incomplete, because " + lag + ".\n");
      return absl::OkStatus();
    }
  }
}

}  // namespace quorate::commands
