#include "member/backup/archive/route.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <thread>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/clocks.h"
#include "member/backup/archive/frames.h"

namespace quorate::archive {
namespace {

// Marks an Unavailable error that means "not yet uploaded".
constexpr char kNotYet[] = "quorate.io/not-yet";
// Whoever asks for "now" may have a clock that is a little ahead.
constexpr uint64_t kNowToleranceMs = 5000;

std::string GoalText(const Goal& goal) {
  if (goal.revision) return fmt::format("revision {}", *goal.revision);
  return goal.time_ms ? TimeText(*goal.time_ms) : "the point that this cluster was restored from";
}

std::string WindowText(const admin::v1::Window& window) {
  return fmt::format("revisions {} to {} ({} to {})", window.first().revision(),
                     window.last().revision(), TimeText(window.first().time_ms()),
                     TimeText(window.last().time_ms()));
}

// Looks for one target in one history.
class RouteFinder {
 public:
  RouteFinder(bucket::Bucket& bucket, std::vector<Timeline> timelines, Choice choice, Goal goal)
      : bucket_(bucket),
        timelines_(std::move(timelines)),
        choice_(std::move(choice)),
        goal_(std::move(goal)) {}

  absl::StatusOr<Route> Find(uint64_t now_ms) const {
    if (goal_.IsNewest()) return FindNewest();
    if (goal_.time_ms) QUORATE_RETURN_IF_ERROR(CheckClocks(now_ms));
    for (const Ancestor& ancestor : choice_.history) {
      const Timeline* timeline = Stored(ancestor);
      if (timeline == nullptr) continue;
      const Goal goal{goal_.revision, goal_.time_ms, ancestor.end(), IsVouched(ancestor)};
      QUORATE_ASSIGN_OR_RETURN(const Contents contents, ListFor(*timeline, goal));
      if (auto path = contents.PathTo(goal)) return RouteAlong(*timeline, goal, *std::move(path));
    }
    QUORATE_RETURN_IF_ERROR(choice_.doubt);
    QUORATE_RETURN_IF_ERROR(CheckShipped(now_ms));
    return Outside();
  }

 private:
  // Null if the timeline never held anything, or was pruned.
  const Timeline* Stored(const Ancestor& ancestor) const {
    const Timeline* timeline = FindTimeline(timelines_, ancestor.timeline());
    return timeline != nullptr && timeline->end && ancestor.has_end() ? timeline : nullptr;
  }

  bool IsVouched(const Ancestor& ancestor) const {
    return choice_.end_is_vouched || &ancestor != &choice_.history.front();
  }

  // Skips the changes before the snapshot, because listing a week of changes is slow.
  absl::StatusOr<Contents> ListFor(const Timeline& timeline, const Goal& goal) const {
    Contents contents;
    QUORATE_ASSIGN_OR_RETURN(contents.snapshots, ListSnapshots(bucket_, timeline.name));
    const Item* start = contents.SnapshotBefore(goal);
    return ListContents(bucket_, timeline.name, start != nullptr ? start->index() : 0, goal);
  }

  // An older point must never be mistaken for the newest, so this looks in only one timeline.
  absl::StatusOr<Route> FindNewest() const {
    QUORATE_RETURN_IF_ERROR(choice_.doubt);
    const auto newest = std::ranges::find_if(choice_.history, &Ancestor::has_left_at);
    if (newest == choice_.history.end()) {
      return absl::NotFoundError(
          fmt::format("this cluster has no snapshot at {} yet", bucket_.Describe("")));
    }
    const Timeline* timeline = Stored(*newest);
    if (timeline == nullptr) return MissingObject(bucket_, newest->timeline());
    QUORATE_RETURN_IF_ERROR(timeline->head);
    // A cluster that was recovered from a survivor may have branched past the end of the uploads.
    const bool to_the_end = newest->left_at().index() > timeline->end->index() ||
                            Same(newest->left_at(), *timeline->end);
    const Goal goal{.until = to_the_end ? *timeline->end : newest->left_at(),
                    .vouched = IsVouched(*newest)};
    QUORATE_ASSIGN_OR_RETURN(const Contents contents, ListFor(*timeline, goal));
    if (auto path = contents.PathTo(goal)) return RouteAlong(*timeline, goal, *std::move(path));
    if (!to_the_end) return Outside();
    return MissingObject(bucket_,
                         contents.MissingAtEnd(timeline->promise).value_or(timeline->name + "/*"));
  }

  Route RouteAlong(const Timeline& timeline, const Goal& goal, Path path) const {
    Route route{timeline, goal, std::move(path), choice_.abandoned};
    route.history.insert(route.history.end(), choice_.history.begin(), choice_.history.end());
    route.family_revision = route.path.last().point.revision();
    for (const Timeline& other : timelines_) {
      if (other.family != timeline.family || !other.end) continue;
      route.family_revision = std::max(route.family_revision, other.end->revision());
    }
    return route;
  }

  absl::Status CheckClocks(uint64_t now_ms) const {
    ClockRecord clocks;
    for (const Ancestor& ancestor : std::views::reverse(choice_.history)) {
      if (Stored(ancestor) == nullptr) continue;
      const uint64_t end = ancestor.end().index();
      QUORATE_ASSIGN_OR_RETURN(auto snapshots, ListSnapshots(bucket_, ancestor.timeline()));
      std::erase_if(snapshots, [&](const Item& snapshot) { return snapshot.index() > end; });
      clocks.BeginTimeline(std::move(snapshots));
      QUORATE_RETURN_IF_ERROR(ScanChanges(bucket_, ancestor.timeline(), 0, [&](Item changes) {
        const bool last = changes.index() >= end;
        if (last) changes.point = ancestor.end();
        if (changes.after < end) clocks.AddChanges(changes);
        return !last;
      }));
    }
    const std::optional<Ambiguity> found = clocks.Find(*goal_.time_ms, now_ms);
    if (!found) return absl::OkStatus();
    return absl::FailedPreconditionError(fmt::format(
        "{} is ambiguous in the archive at {}, because a clock was wrong: revision {} has the time {}, and then the clock went back to {}. That affects times from {} to {}; restore by revision",
        GoalText(goal_), bucket_.Describe(""), found->last.revision(),
        TimeText(found->last.time_ms()), TimeText(found->back_to_ms),
        found->from_ms == 0 ? "the beginning" : TimeText(found->from_ms),
        found->to_ms == UINT64_MAX ? "the end" : TimeText(found->to_ms)));
  }

  absl::Status CheckShipped(uint64_t now_ms) const {
    const Timeline* newest = choice_.history.empty() ? nullptr : Stored(choice_.history.front());
    if (!goal_.time_ms || newest == nullptr || newest->format < 2) return absl::OkStatus();
    const uint64_t end_ms = choice_.history.front().end().time_ms();
    if (*goal_.time_ms <= end_ms || *goal_.time_ms > now_ms + kNowToleranceMs ||
        now_ms > end_ms + kLongestSilenceMs) {
      return absl::OkStatus();
    }
    absl::Status status = absl::UnavailableError(
        fmt::format("the archive at {} reaches {}, and {} is not yet uploaded", bucket_.Describe(""),
                    TimeText(end_ms), GoalText(goal_)));
    status.SetPayload(kNotYet, {});
    return status;
  }

  absl::Status Outside() const {
    std::vector<std::string> windows;
    std::string remarks;
    for (const Ancestor& ancestor : choice_.history) {
      const Timeline* timeline = Stored(ancestor);
      if (timeline == nullptr) continue;
      QUORATE_ASSIGN_OR_RETURN(const Contents outline, ListOutline(bucket_, timeline->name));
      const std::vector<admin::v1::Window> own = WindowsUntil(outline, ancestor.end());
      for (const auto& window : std::views::reverse(own)) windows.push_back(WindowText(window));
      for (const std::string& key : outline.Missing(timeline->promise)) {
        remarks += fmt::format("; {} is missing", bucket_.Describe(key));
      }
    }
    const auto is_other = [&](const Timeline& timeline) {
      const auto own = std::ranges::find(choice_.history, timeline.name, &Ancestor::timeline);
      return timeline.end &&
             (own == choice_.history.end() || own->end().index() < timeline.end->index());
    };
    if (std::ranges::any_of(timelines_, is_other)) {
      remarks += "; `quorate backup list` shows other timelines, which must be chosen by name";
    }
    return absl::OutOfRangeError(fmt::format(
        "{} is outside the archive at {}, which holds {}{}", GoalText(goal_), bucket_.Describe(""),
        windows.empty() ? "nothing" : fmt::to_string(fmt::join(windows, " and ")), remarks));
  }

  bucket::Bucket& bucket_;
  const std::vector<Timeline> timelines_;
  const Choice choice_;
  const Goal goal_;
};

}  // namespace

absl::StatusOr<Route> FindRoute(bucket::Bucket& bucket, const Whose& whose, const Goal& goal,
                                WallTime now) {
  QUORATE_ASSIGN_OR_RETURN(std::vector<Timeline> timelines, ListTimelines(bucket));
  QUORATE_ASSIGN_OR_RETURN(Choice choice, ChooseHistory(bucket, timelines, whose));
  return RouteFinder(bucket, std::move(timelines), std::move(choice), goal)
      .Find(UnixMilliseconds(now));
}

absl::StatusOr<Route> AwaitRoute(bucket::Bucket& bucket, const Whose& whose, const Goal& goal,
                                 const Clock& clock, const Progress& progress) {
  while (true) {
    absl::StatusOr<Route> route = FindRoute(bucket, whose, goal, clock.Wall());
    if (!route.status().GetPayload(kNotYet)) return route;
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    QUORATE_RETURN_IF_ERROR(progress(0, 0));
  }
}

std::vector<admin::v1::Window> WindowsUntil(const Contents& contents, const Point& end) {
  std::vector<admin::v1::Window> windows = contents.Windows();
  std::erase_if(windows, [&](const auto& window) { return window.first().index() > end.index(); });
  if (!windows.empty() && windows.back().last().index() > end.index()) {
    *windows.back().mutable_last() = end;
  }
  return windows;
}

}  // namespace quorate::archive
