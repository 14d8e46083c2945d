#include "operator/reconcile/setbacks.h"

#include <algorithm>

namespace quorate::reconcile {
namespace {

// More than the longest run of state changes that Plan makes with no other step between them.
constexpr int kMostRepeats = 10;
constexpr int kFailuresWorthAnEvent = 3;
constexpr Duration kLongestPause = std::chrono::seconds(5);

}  // namespace

bool Setbacks::Record(const std::string& step, const absl::Status& result, Instant now) {
  repeats_ = step == last_step_ ? repeats_ + 1 : 0;
  last_step_ = step;
  const bool failed = !result.ok() && !absl::IsAborted(result);
  const bool recovered = result.ok() && entries_.contains(step) && entries_[step].refused;
  if (recovered) repeats_ = 0;
  if (!failed && repeats_ < kMostRepeats) {
    entries_.erase(step);
    return false;
  }
  Entry& entry = entries_[step];
  entry.refused = !result.ok();
  entry.message = result.ok() ? "it is undone each time; look for a webhook or another controller "
                                "that changes it"
                              : Message(result);
  entry.retry_at = now + std::min(backoff_(++entry.failures), kLongestPause);
  return entry.failures == kFailuresWorthAnEvent;
}

void Setbacks::Rest(Instant now) {
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.retry_at <= now; });
  if (!entries_.contains(last_step_)) last_step_.clear();
}

model::ByName<model::Setback> Setbacks::At(Instant now) const {
  model::ByName<model::Setback> setbacks;
  for (const auto& [step, entry] : entries_)
    setbacks[step] = {entry.message, entry.retry_at <= now};
  return setbacks;
}

}  // namespace quorate::reconcile
