#pragma once

#include <optional>
#include <string>
#include <vector>

#include "member/common/api/diagnosis.pb.h"
#include "member/diagnosis/greatest.h"
#include "member/store/history.h"
#include "member/store/leases.h"

namespace quorate::diagnosis {

// Sums up the keys under a prefix, a stretch at a time. It reads only the index, and no value.
//
// Keys come in order, so only the prefixes of the current key are open. Of the finished ones it
// keeps the largest. So its memory does not depend on the number of keys.
class UsageScan {
 public:
  // Names are cut here, and no longer prefix is told apart.
  static constexpr size_t kMaxNameBytes = 512;

  static absl::Status Validate(const admin::v1::UsageRequest& request);
  explicit UsageScan(const admin::v1::UsageRequest& request);

  // Does the work of about `budget` keys. It returns true when it has done all. The store may
  // change between two calls.
  bool Continue(const store::History& history, const store::Leases& leases, int64_t budget);
  // Has the rows and the leases.
  admin::v1::UsageResponse Finish() &&;

 private:
  using Row = admin::v1::UsageResponse::Row;

  struct Sums {
    Sums& operator+=(const Sums& other);
    uint64_t bytes() const { return live_bytes + history_bytes; }
    Row Encode(std::string_view name) const;

    uint64_t keys = 0;
    uint64_t leased_keys = 0;
    uint64_t live_bytes = 0;
    uint64_t history_bytes = 0;
    uint64_t changes = 0;
  };
  // A prefix of `path_`.
  struct Level {
    size_t length = 0;
    Sums sums;
    // The most that one of its own prefixes has.
    uint64_t most_changes_below = 0;
  };

  void AddKey(const store::KeyEntry& entry);
  void CloseLevel();
  void ContinueWithLeases(const store::History& history, const store::Leases& leases,
                          int64_t budget);

  const std::string prefix_;
  const size_t depth_;
  // Each is unset once its part is done.
  std::optional<std::string> next_key_;
  std::optional<int64_t> next_lease_ = INT64_MIN;
  std::string path_;
  // The first is the request's prefix.
  std::vector<Level> levels_;
  Greatest<Row> prefixes_;
  Greatest<Row> largest_keys_;
  Greatest<Row> most_changed_keys_;
  Greatest<admin::v1::UsageResponse::Lease> largest_leases_;
  admin::v1::UsageResponse response_;
};

}  // namespace quorate::diagnosis
