#pragma once

#include <string>
#include <string_view>

namespace quorate {

// Returns the 32 raw bytes.
std::string HmacSha256(std::string_view key, std::string_view text);

}  // namespace quorate
