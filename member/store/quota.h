// The quota, and what commands add to the store. From format 2 on, all of this is the same on every
// member at the same index, and so may decide what an entry does.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "member/common/api/command.pb.h"
#include "member/common/api/raft.pb.h"
#include "member/common/base/ids.h"
#include "member/store/history.h"

namespace quorate::store {

// The quota of each member. Every member stores all the data, so the smallest quota applies to all.
class Quotas {
 public:
  // Changes are added to `batch`.
  explicit Quotas(engine::Batch& batch) : batch_(batch) {}

  // Unset if no member has a quota.
  std::optional<uint64_t> smallest() const { return smallest_; }
  // Negative if the member has no quota.
  int64_t Of(MemberId member) const;

  // Ignores a member that is not in `configuration`.
  void Apply(const api::SetQuota& command, const api::Configuration& configuration);
  // Forgets the members that have left.
  void OnConfiguration(const api::Configuration& configuration);
  absl::Status Load(std::string_view bytes);

 private:
  void Set(uint64_t member, int64_t bytes);

  engine::Batch& batch_;
  std::map<uint64_t, int64_t> bytes_;
  std::optional<uint64_t> smallest_;
};

// The size of the records of users, roles, tokens and alarms.
class AuthAndAlarmBytes {
 public:
  uint64_t total() const { return total_; }
  // It ignores the records of other tables. An unset size is a record that was erased.
  void Note(std::string_view key, std::optional<uint64_t> size);

 private:
  // By the checksum of the key, which can be as large as a request.
  absl::flat_hash_map<uint64_t, uint64_t> sizes_;
  uint64_t total_ = 0;
};

// The most that `command` can add to the store now, whichever branches it takes. A value that a put
// keeps with `ignore_value` counts as at least `least_kept`. The result is zero for deletes and
// logins, which are needed to free space, and so are never rejected.
uint64_t MaxGrowth(const History& history, const api::Command& command, uint64_t least_kept = 0);

// The size of the tombstone for `key`.
uint64_t DeletionBytes(std::string_view key);
// The size of the tombstones that the range deletes of `command` would write, on any branch. It
// stops counting above `most`. The first key of a range is not counted, so a single key can always
// be deleted.
uint64_t DeletionBytes(const History& history, const api::Command& command, uint64_t most);

// Calls `visit` with the key and the growth of each put on the branches that `command` would take
// now. It fails only with DataLoss.
absl::Status VisitPuts(const History& history, const api::Command& command,
                       absl::FunctionRef<void(std::string_view key, uint64_t growth)> visit);

// Like MaxGrowth, for the branches that the command would take now. It fails only with DataLoss.
absl::StatusOr<uint64_t> Growth(const History& history, const api::Command& command);

}  // namespace quorate::store
