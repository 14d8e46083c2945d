// `quorate top` and `quorate usage`.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "member/cli/commands/cluster_call.h"
#include "member/common/reports/top.h"

namespace quorate::cli {

struct DiagnosisCommand {
  // If it is not empty, the command only prints this.
  std::string help;
  bool is_top = false;
  reports::TopOptions top;
  admin::v1::UsageRequest usage;
  bool json = false;
  ConnectionFlags connection;
};

// `arguments` begin with the word top or usage.
absl::StatusOr<DiagnosisCommand> ReadDiagnosisCommand(std::span<const std::string_view> arguments);

absl::Status RunDiagnosisCommand(const DiagnosisCommand& command);

}  // namespace quorate::cli
