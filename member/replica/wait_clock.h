#pragma once

#include <algorithm>

#include "member/common/base/request_phases.h"

namespace quorate::replica {

// Adds up what the oldest entry that is not applied has been waiting for. Entries are applied in
// order, so that is what all requests wait for. A request reads the clock at its start and its end.
class WaitClock {
 public:
  using Phase = Duration RequestPhases::*;

  void Switch(Phase phase, Instant now) {
    totals_ = Read(now);
    since_ = std::max(since_, now);
    phase_ = phase;
  }

  RequestPhases Read(Instant now) const {
    RequestPhases totals = totals_;
    totals.*phase_ += std::max(now - since_, Duration{});
    return totals;
  }

  RequestPhases Since(const RequestPhases& start, Instant now) const {
    const RequestPhases end = Read(now);
    const auto part = [&](Phase phase) { return std::max(end.*phase - start.*phase, Duration{}); };
    return {part(&RequestPhases::quorum), part(&RequestPhases::disk), part(&RequestPhases::apply)};
  }

 private:
  RequestPhases totals_;
  Phase phase_ = &RequestPhases::quorum;
  Instant since_;
};

}  // namespace quorate::replica
