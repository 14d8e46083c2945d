#include "operator/reconcile/step_backoff.h"

#include <fmt/format.h>

#include <algorithm>

namespace quorate::reconcile {
namespace {

// More than the longest run of state changes that Plan makes with no other step between them.
constexpr int kMaxRepeats = 10;
constexpr int kFailuresForEvent = 3;
constexpr Duration kMaxRetryDelay = std::chrono::seconds(5);

}  // namespace

std::optional<model::Event> StepBackoff::Record(const model::Step& step, const absl::Status& result,
                                                Instant now) {
  const model::StepKey key = StepKeyOf(step);
  repeats_ = key == last_step_ ? repeats_ + 1 : 0;
  last_step_ = key;
  const bool failed = !result.ok() && !absl::IsAborted(result);
  const bool recovered = result.ok() && entries_.contains(key) && entries_[key].rejected;
  if (recovered) repeats_ = 0;
  if (!failed && repeats_ < kMaxRepeats) {
    entries_.erase(key);
    return std::nullopt;
  }
  Entry& entry = entries_[key];
  entry.description = Describe(step);
  entry.rejected = !result.ok();
  entry.error = result.ok() ? "it is undone each time; look for a webhook or another controller "
                              "that changes it"
                            : Message(result);
  entry.retry_at = now + std::min(policy_(++entry.failures), kMaxRetryDelay);
  if (entry.failures != kFailuresForEvent) return std::nullopt;
  return model::Event{"StepFailed", fmt::format("cannot {}: {}", entry.description, entry.error),
                      /*warning=*/true};
}

void StepBackoff::ForgetDue(Instant now) {
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.retry_at <= now; });
  if (last_step_ && !entries_.contains(*last_step_)) last_step_.reset();
}

std::map<model::StepKey, model::BackoffEntry> StepBackoff::Entries(Instant now) const {
  std::map<model::StepKey, model::BackoffEntry> entries;
  for (const auto& [key, entry] : entries_) {
    entries[key] = {entry.description, entry.error, entry.retry_at <= now};
  }
  return entries;
}

}  // namespace quorate::reconcile
