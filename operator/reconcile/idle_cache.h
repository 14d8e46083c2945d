#pragma once

#include <cstdint>
#include <vector>

#include "operator/model/json.h"
#include "operator/model/step.h"

namespace quorate::reconcile {

// What is kept from a pass that had nothing to do, for the *fast path*. Reading a cluster's objects
// is nearly all the cost of a pass. So while those objects do not change, the next passes only put
// the time and the members' responses into the kept observation, and plan from that.
//
// The fast path can only find that there is still nothing to do. Every step and every write follows
// from a new observation. No I/O.
class IdleCache {
 public:
  // Whether a pass that ended with this observation and step leaves no work in progress.
  static bool IsIdle(const model::Observed& observed, const model::Step& step);

  // `observed` must have a state, and outlive the cache. Most of its history is dropped.
  IdleCache(model::Observed& observed, const model::Json& resource, model::Time until);

  model::Observed& observed() { return observed_; }

  // False if `now` is so late that a certificate may need renewal, or if the clock has gone back.
  bool Covers(model::Time now) const { return since_ <= now && now <= until_; }

  // Whether the resource already has the status that follows from the observation and `next`.
  bool StatusIsCurrent(const model::Step& next) const;

 private:
  model::Observed& observed_;
  const model::Time since_;
  const model::Time until_;
  // In CBOR. The spec is left out, and so is the history, which follows from the state alone.
  std::vector<uint8_t> resource_;
};

}  // namespace quorate::reconcile
