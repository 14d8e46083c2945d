#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <vector>

#include "member/common/api/raft.pb.h"
#include "member/wal/segment.h"

namespace quorate::wal {

// How much of the log stays on disk for other members. By default, nothing does.
struct Retention {
  LogIndex from = kNoEntry;
  // No segment is kept while the whole log is larger than this.
  uint64_t max_bytes = 0;
};

// Which segment holds which entries. Any thread may use it. It does no I/O, so no call blocks.
//
// A write can replace entries of earlier segments. So an entry is in the last segment that starts
// at or before it, and the copies in earlier segments are stale.
class Catalog {
 public:
  struct Location {
    Segment segment;
    // Later segments have replaced its entries from here on.
    LogIndex end;
  };
  // Nothing if the log starts after `index`.
  std::optional<Location> Locate(LogIndex index) const;

  // The first entry of the log, or kNoEntry.
  LogIndex First() const { return FirstWithin(UINT64_MAX); }
  // The first entry of the fewest last segments that have over `bytes` together.
  LogIndex FirstWithin(uint64_t bytes) const;
  // The size of the segments that hold the entries from `index` on.
  uint64_t BytesFrom(LogIndex index) const;
  uint64_t KeptBytes() const;
  // Whether there is a kept segment that `retention` does not cover.
  bool HasSurplus(const Retention& retention) const;

  // Adds the kept segments that a start has found, oldest first, before all others.
  void AddKept(const std::vector<Segment>& kept);
  // The file of this kept segment is gone, so it and all before it are surplus.
  void NoteLost(uint64_t number);
  void Add(uint64_t number);
  // `write` can be read from the last segment, and ends at byte `end`.
  void Track(const api::LogWrite& write, uint64_t end);

  // The oldest segment that is not kept.
  Segment OldestInUse() const;
  // Forgets that segment, and returns true, unless it or an earlier one must stay.
  bool DropOldestInUse(const Retention& retention);
  void KeepOldestInUse();
  // Forgets and returns the oldest kept segment, unless `retention` covers it.
  std::optional<Segment> TakeSurplus(const Retention& retention);

 private:
  // These two need the lock.
  // How many of the last segments make up the log: no file is missing, and none is before a reset.
  size_t Usable() const;
  bool OldestIsNeeded(const Retention& retention) const;

  mutable std::mutex mutex_;
  std::deque<Segment> segments_;
  // How many of the first segments are kept.
  size_t kept_ = 0;
  std::optional<uint64_t> lost_;
};

}  // namespace quorate::wal
