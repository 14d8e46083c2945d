#include "member/follow/leader/duties.h"

#include "member/follow/leader/archive_feed.h"
#include "member/follow/leader/other_side.h"

namespace quorate::follow {
namespace {

using namespace std::chrono_literals;

// After a failure. Forwarded writes wait for the feed, so it begins short.
constexpr Duration kShortestFeedPause = 20ms;
constexpr Duration kLongestFeedPause = 1s;
constexpr Duration kReportInterval = 500ms;
constexpr Duration kOtherSideInterval = 1s;

}  // namespace

Duties::Duties(Context& context, SourceClient* source, Stragglers& stragglers)
    : context_(context),
      following_(IsFollowing()),
      leading_(context, source, stragglers),
      mirror_(leading_),
      live_feed_(leading_, mirror_),
      promoter_(leading_, mirror_) {
  if (context.connectors().source.empty()) {
    leading_.report.clear_standby_id();
    leading_.report.clear_source_unfenced();
    if (following_)
      leading_.errors["following"] =
          absl::FailedPreconditionError("the leader's flags name no source");
  } else {
    jobs_.push_back(following_ ? Feed() : WatchOtherSide());
  }
  if (following_) jobs_.push_back(promoter_.Decide());
  if (following_ && source != nullptr) jobs_.push_back(promoter_.LiftAbortedFences());
  jobs_.push_back(Report());
}

bool Duties::IsFollowing() const {
  return context_.following().standby() ||
         (context_.following().blank() && !context_.connectors().source.empty());
}

bool Duties::IsCurrent() const {
  return leading_.term == context_.replica().core().term() && following_ == IsFollowing();
}

Step Duties::Feed() {
  bool copy = false;
  for (Duration pause = kShortestFeedPause;; pause = std::min(2 * pause, kLongestFeedPause)) {
    const Instant began = context_.now();
    // A copy compares with the store, which no earlier command may change meanwhile.
    absl::Status outcome;
    if (copy || !context_.following().standby() || context_.following().copying()) {
      QUORATE_AWAIT(outcome, leading_.Settle());
    }
    if (outcome.ok()) {
      QUORATE_AWAIT(outcome, leading_.source != nullptr ? live_feed_.Follow(copy)
                                                        : FollowArchive(leading_, copy));
    }
    const bool failed_to_copy = !leading_.report.progress().empty();
    leading_.report.clear_progress();
    if (std::exchange(leading_.receiving, false)) pause = kShortestFeedPause;
    copy = absl::IsOutOfRange(outcome);
    QUORATE_AWAIT_OR_RETURN(leading_.Note("following", outcome));
    // Each snapshot is a burden to the source.
    const Duration rest = std::clamp<Duration>(2 * (context_.now() - began), 2s, 5min);
    QUORATE_AWAIT_OR_RETURN(context_.Sleep(failed_to_copy ? rest : pause));
  }
}

Step Duties::WatchOtherSide() {
  while (true) {
    QUORATE_AWAIT(const absl::Status checked, CheckOtherSide(leading_));
    QUORATE_AWAIT_OR_RETURN(leading_.Note("checking the other side", checked));
    QUORATE_AWAIT_OR_RETURN(context_.Sleep(kOtherSideInterval));
  }
}

// An archive's points have the times of the primary's clock.
Duration Duties::CurrentLag() {
  if (!context_.following().standby()) return {};
  const uint64_t point_ms = context_.state().point().time_ms();
  if (!context_.connectors().open_archive || point_ms == 0)
    return leading_.lag.At(context_.now(), context_.revision());
  const WallTime point{std::chrono::milliseconds(point_ms)};
  return std::max(context_.replica().environment().clock.Wall() - point, Duration());
}

// Through the log, so that every member can show it, and the next leader goes on from it.
Step Duties::Report() {
  while (true) {
    QUORATE_AWAIT_OR_RETURN(context_.Sleep(kReportInterval));
    FollowCommand command;
    admin::v1::FollowReport& report = *command.mutable_report();
    if (following_ || !context_.connectors().source.empty()) report = leading_.report;
    report.set_error(leading_.Error());
    const Duration lag = CurrentLag();
    report.set_lag_ms(Milliseconds(lag));
    if (context_.following().standby()) {
      const WallTime exact = context_.replica().environment().clock.Wall() - lag;
      const WallTime stamp{std::chrono::milliseconds(context_.state().report().current_at_ms())};
      report.set_current_at_ms(
          UnixMilliseconds(std::chrono::abs(exact - stamp) < Lag::kStampInterval ? stamp : exact));
    }
    report.clear_stragglers();
    for (std::string& line : leading_.stragglers.Describe(context_.now()))
      report.add_stragglers(std::move(line));
    if (!IsCurrent() || report.SerializeAsString() == context_.state().report().SerializeAsString())
      continue;
    // The next one follows soon.
    QUORATE_AWAIT([[maybe_unused]] const absl::Status reported,
                  leading_.Commit(std::move(command)));
  }
}

}  // namespace quorate::follow
