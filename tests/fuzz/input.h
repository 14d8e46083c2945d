// Ways to read a fuzzer's input, and to state what must hold.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/check.h"
#include "member/common/base/status.h"

namespace quorate::fuzz {

using Parts = std::vector<std::string>;

// The parts of an input are separated by a marker, because markers survive the fuzzer's insertions
// and length prefixes do not. Nested parts are separated by kOuterMark.
inline constexpr std::string_view kMark = "\xf1|\xf1";
inline constexpr std::string_view kOuterMark = "\xf2|\xf2";
std::string Join(const Parts& parts, std::string_view mark = kMark);
// Returns at least one part.
Parts Split(std::string_view input, std::string_view mark = kMark);

// A number below `bound` that looks random, and is the same whenever `input` and `use` are.
size_t Choose(std::string_view input, int use, size_t bound);
// `input` as a network might deliver it, in a few pieces.
Parts Cut(std::string_view input);

bool Begins(const auto& whole, const auto& start) {
  return std::ranges::mismatch(whole, start).in2 == start.end();
}

inline void Must(const absl::Status& status) {
  QUORATE_CHECK(status.ok(), "{}", status.ToString());
}

template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

}  // namespace quorate::fuzz
