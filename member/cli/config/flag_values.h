// Parsers for the values that only a member's flags take.
#pragma once

#include <string_view>
#include <vector>

#include "member/cli/config/config.h"
#include "member/common/flags/values.h"

namespace quorate::cli {

absl::StatusOr<std::vector<InitialPeer>> Peers(std::string_view text);

}  // namespace quorate::cli
