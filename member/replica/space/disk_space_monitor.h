#pragma once

#include "member/replica/context.h"
#include "member/replica/proposals.h"
#include "member/replica/space/reclaimer.h"

namespace quorate::replica {

// Measures the free disk space, refills the reserve, and sets Context::space. If something else has
// filled a voter's disk, it raises NOSPACE while the reserve still has room for the deletes and the
// compaction that free space.
//
// One full voter is enough to raise the alarm. If writes continued, that voter would soon have to
// stop. The cluster would then have one copy less until a person freed the disk.
class DiskSpaceMonitor {
 public:
  DiskSpaceMonitor(Context& context, Proposals& proposals, const Reclaimer& reclaimer)
      : context_(context), proposals_(proposals), reclaimer_(reclaimer) {}

  // Call it once in each step, before anything is appended.
  void Advance();
  void OnApplied();

 private:
  struct Measurement {
    Reserve::Room room;
    uint64_t transient = 0;
    // Set if the log has a directory of its own.
    std::optional<Reserve::Room> wal_dir_room;
    // This is deleted as soon as space is tight, so it never makes a disk full.
    uint64_t kept_log = 0;
  };

  uint64_t Target() const;
  void Measure();
  void Evaluate(const Measurement& measured, uint64_t target);
  bool IsWalDirFull(const Reserve::Room& room, uint64_t kept_log) const;
  bool ReserveWasDrawnOn() const;
  void SetLimits();
  void RaiseNoSpace();

  Context& context_;
  Proposals& proposals_;
  const Reclaimer& reclaimer_;
  bool measuring_ = false;
  Instant measured_at_;
  // The room for deletes at the last measurement, and the bytes of deletes that it did not include.
  uint64_t room_for_deletes_ = std::numeric_limits<uint64_t>::max();
  uint64_t deleted_bytes_ = 0;
  bool raising_ = false;
  bool alarmed_ = false;
};

}  // namespace quorate::replica
