#pragma once

#include <string_view>

namespace quorate {

// Quorate's own version, from the file VERSION.
std::string_view Version();

// What clients are told, because they choose features by it. Digits and dots only.
inline constexpr std::string_view kEtcdServerVersion = "3.6.14";
inline constexpr std::string_view kEtcdClusterVersion = "3.6.0";

}  // namespace quorate
