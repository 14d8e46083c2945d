#pragma once

#include <string_view>

namespace quorate {

// Quorate's own version, from the file VERSION.
std::string_view Version();

// The versions that are reported to clients, which choose features by them. Digits and dots only.
inline constexpr std::string_view kEtcdServerVersion = "3.7.1";
inline constexpr std::string_view kEtcdClusterVersion = "3.7.0";

}  // namespace quorate
