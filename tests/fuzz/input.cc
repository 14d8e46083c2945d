#include "tests/fuzz/input.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "member/common/base/hash.h"

namespace quorate::fuzz {

std::string Join(const Parts& parts, std::string_view mark) {
  return absl::StrJoin(parts, AbslView(mark));
}

Parts Split(std::string_view input, std::string_view mark) {
  return absl::StrSplit(std::string(input), AbslView(mark));
}

size_t Choose(std::string_view input, int use, size_t bound) {
  return Checksum(input, use) % bound;
}

Parts Cut(std::string_view input) {
  constexpr size_t kMostCuts = 6;
  Parts pieces;
  while (!input.empty() && pieces.size() < kMostCuts) {
    const size_t most = Choose(input, 0, 3) == 0 ? 4 : input.size();
    input.remove_prefix(pieces.emplace_back(input.substr(0, 1 + Choose(input, 1, most))).size());
  }
  if (!input.empty()) pieces.emplace_back(input);
  return pieces;
}

}  // namespace quorate::fuzz
