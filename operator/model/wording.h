#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace quorate::model {

// Such as "1 voter" or "3 voters".
inline std::string Counted(int count, std::string_view one, std::string_view several) {
  return fmt::format("{} {}", count, count == 1 ? one : several);
}

inline std::string CountedVoters(int count) { return Counted(count, "voter", "voters"); }

}  // namespace quorate::model
