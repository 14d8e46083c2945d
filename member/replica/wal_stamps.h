// Ties a WAL directory (--wal-dir) to its data directory, and tells it from an older copy.
//
// Each of the two holds a stamp: the member's incarnation, a random id of its last run, and a
// count. While the member runs, the count rises, first in the WAL directory and then in the data
// directory. So a WAL directory whose count is the lower one is a copy that the member has left
// behind. One of another run is older too, or belongs to a copy of the whole member, as after a
// restore drill.
//
// A log inside the data directory is stamped only when the member stops, so that it can be moved
// out. The next start removes the data directory's stamp.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "member/common/base/disk.h"
#include "member/common/base/ids.h"

namespace quorate::replica {

inline constexpr char kWalStampFile[] = "wal-stamp";

struct WalStamp {
  Incarnation owner{};
  // Zero while the owner is blank, so its log holds nothing of value.
  uint64_t count = 0;
  uint64_t run = 0;
  // Only in a run's first stamp, which a crash may keep from reaching the data directory.
  uint64_t previous_run = 0;

  // Whether a log with this stamp has all that the member logged up to `with_data`, and nothing of
  // another history.
  bool Continues(const WalStamp& with_data) const;
  WalStamp FirstOfNextRun(uint64_t next_run) const { return {owner, count + 1, next_run, run}; }

  bool operator==(const WalStamp&) const = default;
};

// Returns nothing if `directory` has no stamp, and DataLoss if the stamp is corrupted.
absl::StatusOr<std::optional<WalStamp>> ReadWalStamp(Disk& disk, const std::string& directory);

// Writes both stamps. Use it from one thread at a time.
class WalStamps {
 public:
  struct Place {
    Disk& disk;
    std::string directory;
  };

  // Durably stores `stamp` in both places.
  static absl::StatusOr<std::unique_ptr<WalStamps>> Open(Place wal, const Place& data,
                                                         WalStamp stamp);

  // Durably raises the count, which needs no free space. Returns DataLoss if the WAL directory was
  // wiped or replaced: the member would go on writing its log to files that no start will find.
  absl::Status Advance();

 private:
  WalStamps(Place wal, WalStamp stamp) : wal_(std::move(wal)), stamp_(stamp) {}

  absl::StatusOr<std::unique_ptr<File>> OpenAndWrite(const Place& place) const;
  absl::Status Write(File& file) const;

  const Place wal_;
  WalStamp stamp_;
  std::unique_ptr<File> wal_file_;
  std::unique_ptr<File> data_file_;
};

}  // namespace quorate::replica
