#include "member/store/read_only.h"

namespace quorate::store {
namespace {

// A kind of command that is not listed here counts as a write.
bool LeavesDataAlone(const api::Command& command) {
  switch (command.action_case()) {
    case api::Command::kLeaseDecisions:
      return command.lease_decisions().expired().empty();
    case api::Command::kAlarm:
    case api::Command::kCompareDigests:
    case api::Command::kMarkArchive:
    case api::Command::kRaiseFormat:
    case api::Command::kSetQuota:
    case api::Command::kSetTenantQuota:
    case api::Command::kSetReadOnly:
    case api::Command::kIssueToken:
    case api::Command::kTouchTokens:
    case api::Command::kExpireTokens:
      return true;
    default:
      return false;
  }
}

}  // namespace

bool ChangesData(const api::Command& command) {
  return !command.has_follow() && !LeavesDataAlone(command);
}

absl::Status AdmitWhileReadOnly(const std::string& reason, const api::Command& command) {
  if (reason.empty() || LeavesDataAlone(command)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "etcdserver: the cluster is read-only, and nothing was written: " + reason);
}

}  // namespace quorate::store
