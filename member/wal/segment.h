// The names and salts of the WAL's segment files, and the errors for a damaged or missing segment.
#pragma once

#include <fmt/format.h>

#include <charconv>
#include <optional>
#include <string>

#include "member/common/base/hash.h"
#include "member/common/base/ids.h"
#include "member/common/base/status.h"

namespace quorate::wal {

inline std::string SegmentName(uint64_t number) { return fmt::format("{:016x}.wal", number); }

// Nothing if `name` is not that of a segment.
inline std::optional<uint64_t> SegmentNumber(const std::string& name) {
  uint64_t number = 0;
  std::from_chars(name.data(), name.data() + name.size(), number, 16);
  return name == SegmentName(number) ? std::optional(number) : std::nullopt;
}

inline constexpr LogIndex kNoEntry{UINT64_MAX};

// What one file holds.
struct Segment {
  uint64_t number = 0;
  // The lowest index that its writes replace or add. After a reset, only later writes count.
  LogIndex first = kNoEntry;
  // Where its last write ends.
  uint64_t bytes = 0;
  // It has a reset, so the entries of earlier segments are not part of the log.
  bool reset = false;
  // This member no longer needs it, and keeps it for other members.
  bool kept = false;
  // The highest index in any of its writes. Not known for a kept segment.
  LogIndex highest{};
};

// The name of a kept segment says what it holds, so a start need not read it. A version that does
// not know these names ignores the files.
std::string KeptName(const Segment& segment);

// Nothing if `name` is not that of a kept segment.
std::optional<Segment> ParseKeptName(const std::string& name);

inline uint64_t SegmentSalt(uint64_t number, uint64_t log_salt) {
  return Checksum(SegmentName(number), log_salt);
}

inline absl::Status Missing(const std::string& path) {
  return absl::DataLossError(fmt::format("part of the log is missing: {}", path));
}

inline absl::Status Damaged(const std::string& path, uint64_t offset) {
  return absl::DataLossError(fmt::format("the log is damaged at byte {} of {}", offset, path));
}

}  // namespace quorate::wal
