// Numbers and durations as Go's flag package reads them, and so as etcd does.
#pragma once

#include <cstdint>
#include <string_view>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"

namespace quorate::flags {

// Far enough from the end of a Duration that sums with it do not overflow.
inline constexpr Duration kLongestPeriod = std::chrono::hours(24 * 365 * 100);

// An integer literal with an optional sign: 4096, 4_096, 0x1000, 0o10000, 010000 (which is octal
// too) or 0b1. One that only fits into 64 bits without a sign gives the largest int64_t.
absl::StatusOr<int64_t> GoInteger(std::string_view text);

// A GoInteger from `least` to `most`.
absl::StatusOr<int64_t> GoIntegerIn(std::string_view text, int64_t least, int64_t most);

// A GoInteger that is not negative. One above `most` gives `most`, for limits that nothing reaches.
absl::StatusOr<int64_t> GoIntegerUpTo(std::string_view text, int64_t most);

// 0, or numbers with units and an optional sign, such as 1h30m or -1.5us. It is cut off at
// kLongestPeriod in both directions.
absl::StatusOr<Duration> GoDuration(std::string_view text);

}  // namespace quorate::flags
