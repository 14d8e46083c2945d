#pragma once

#include "member/replica/context.h"
#include "member/replica/proposals.h"
#include "member/replica/space/reclaimer.h"

namespace quorate::replica {

// Measures the disk, keeps the reserve at its size, and sets the context's `space`. When something
// else has filled a voter's disk it raises NOSPACE, while the reserve can still take the deletes
// and the compaction that make room.
//
// One voter is enough for that. If writes went on, it would soon have to stop, and nothing but a
// person could free its disk, while the cluster had one copy less.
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
  };

  uint64_t Target() const;
  void Measure();
  void Evaluate(const Measurement& measured, uint64_t target);
  void SetLimits();
  void RaiseNoSpace();

  Context& context_;
  Proposals& proposals_;
  const Reclaimer& reclaimer_;
  bool measuring_ = false;
  Instant measured_at_;
  // As of the last measurement, and what deletes may have stored that it did not show.
  uint64_t room_for_deletes_ = std::numeric_limits<uint64_t>::max();
  uint64_t deleted_bytes_ = 0;
  bool raising_ = false;
  bool alarmed_ = false;
};

}  // namespace quorate::replica
