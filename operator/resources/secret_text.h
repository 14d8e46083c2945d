#pragma once

#include <string>
#include <string_view>

#include "member/common/base/status.h"

namespace quorate::resources {

// The value under `key` of the Secret `secret` as the user typed it, without the byte order mark or
// final newline that an editor may have added. Fails unless it is UTF-8, and PEM for a .crt or
// .key.
absl::StatusOr<std::string> TypedValue(std::string_view secret, std::string_view key,
                                       std::string_view saved);

}  // namespace quorate::resources
