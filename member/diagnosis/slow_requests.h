#pragma once

#include <deque>
#include <optional>

#include "member/diagnosis/answered.h"
#include "member/diagnosis/subject.h"
#include "member/diagnosis/thresholds.h"

namespace quorate::diagnosis {

// Tells slow requests from the others, and remembers the last ones.
class SlowRequests {
 public:
  using Record = admin::v1::TopResponse::SlowRequest;

  static constexpr size_t kKept = 10;
  // When a member is slow, all its requests are.
  static constexpr int kLinesPerSecond = 10;

  explicit SlowRequests(const Thresholds& thresholds) : thresholds_(thresholds) {}

  bool IsSlow(const Answered& call) const;
  // Takes a slow call. If the log has room for it, this returns how many were not logged before it.
  std::optional<uint64_t> Add(const Subject& subject, const Answered& call, Instant now,
                              WallTime wall);

  uint64_t count() const { return count_; }
  // The newest is last.
  const std::deque<Record>& last() const { return last_; }

 private:
  const Thresholds thresholds_;
  std::deque<Record> last_;
  uint64_t count_ = 0;
  Instant second_began_;
  int lines_ = 0;
  uint64_t skipped_ = 0;
};

}  // namespace quorate::diagnosis
