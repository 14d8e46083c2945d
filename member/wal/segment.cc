#include "member/wal/segment.h"

#include <algorithm>

namespace quorate::wal {

std::string KeptName(const Segment& segment) {
  return fmt::format("{}.{:016x}.{:016x}{}.kept", SegmentName(segment.number), Raw(segment.first),
                     segment.bytes, segment.reset ? ".reset" : "");
}

std::optional<Segment> ParseKeptName(const std::string& name) {
  constexpr size_t kDigits = 16;
  const auto number_at = [&](size_t offset) {
    uint64_t number = 0;
    std::from_chars(name.data() + std::min(offset, name.size()), name.data() + name.size(), number,
                    16);
    return number;
  };
  const size_t first_at = SegmentName(0).size() + 1;
  const Segment segment{.number = number_at(0),
                        .first = LogIndex{number_at(first_at)},
                        .bytes = number_at(first_at + kDigits + 1),
                        .reset = name.ends_with(".reset.kept"),
                        .kept = true};
  return name == KeptName(segment) ? std::optional(segment) : std::nullopt;
}

}  // namespace quorate::wal
