#include "member/backup/archive/reading/restore_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <thread>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/frames.h"
#include "member/backup/archive/reading/ambiguous_times.h"

namespace quorate::archive {
namespace {

// Marks an Unavailable error that means "not yet uploaded".
constexpr char kNotYet[] = "quorate.io/not-yet";

std::string TargetText(const RestoreTarget& target) {
  if (target.revision) return fmt::format("revision {}", *target.revision);
  if (target.time_ms) return TimeText(*target.time_ms);
  return target.until ? fmt::format("revision {}", target.until->revision())
                      : "the point that this cluster was restored from";
}

std::string WindowText(const admin::v1::Window& window) {
  return fmt::format("revisions {} to {} ({} to {})", window.first().revision(),
                     window.last().revision(), TimeText(window.first().time_ms()),
                     TimeText(window.last().time_ms()));
}

// Looks for one target in one history.
class RestorePlanner {
 public:
  RestorePlanner(bucket::Bucket& bucket, std::vector<Timeline> timelines, SelectedHistory selected,
                 RestoreTarget target)
      : bucket_(bucket),
        timelines_(std::move(timelines)),
        selected_(std::move(selected)),
        target_(std::move(target)) {}

  absl::StatusOr<RestorePlan> Find(uint64_t now_ms) const {
    if (target_.IsNewest()) return FindNewest();
    if (target_.time_ms) QUORATE_RETURN_IF_ERROR(CheckClocks(now_ms));
    for (const Ancestor& ancestor : selected_.history) {
      const Timeline* timeline = StoredTimeline(ancestor);
      if (timeline == nullptr) continue;
      const RestoreTarget target{target_.revision, target_.time_ms, ancestor.end(),
                                 IsEndTrusted(ancestor)};
      QUORATE_ASSIGN_OR_RETURN(const Listing listing, ListFor(*timeline, target));
      if (auto path = listing.PathTo(target)) return MakePlan(*timeline, target, *std::move(path));
    }
    QUORATE_RETURN_IF_ERROR(selected_.unknown_writer);
    QUORATE_RETURN_IF_ERROR(CheckShipped(now_ms));
    return OutsideError();
  }

 private:
  // Null if the timeline never held anything, or was pruned.
  const Timeline* StoredTimeline(const Ancestor& ancestor) const {
    const Timeline* timeline = FindTimeline(timelines_, ancestor.timeline());
    return timeline != nullptr && timeline->end && ancestor.has_end() ? timeline : nullptr;
  }

  bool IsEndTrusted(const Ancestor& ancestor) const {
    return selected_.end_is_trusted || &ancestor != &selected_.history.front();
  }

  // Skips the changes before the snapshot, because listing a week of changes is slow.
  absl::StatusOr<Listing> ListFor(const Timeline& timeline, const RestoreTarget& target) const {
    Listing listing;
    QUORATE_ASSIGN_OR_RETURN(listing.snapshots, ListSnapshots(bucket_, timeline.name));
    const ObjectInfo* start = listing.SnapshotBefore(target);
    return ListObjects(bucket_, timeline.name, start != nullptr ? start->index() : 0, target);
  }

  // An older point must never be mistaken for the newest, so this looks in only one timeline.
  absl::StatusOr<RestorePlan> FindNewest() const {
    QUORATE_RETURN_IF_ERROR(selected_.unknown_writer);
    const auto newest = std::ranges::find_if(selected_.history, &Ancestor::has_left_at);
    if (newest == selected_.history.end()) {
      return absl::NotFoundError(
          fmt::format("this cluster has no snapshot at {} yet", bucket_.Describe("")));
    }
    const Timeline* timeline = StoredTimeline(*newest);
    if (timeline == nullptr) return MissingObject(bucket_, newest->timeline());
    QUORATE_RETURN_IF_ERROR(timeline->head);
    // A cluster that was recovered from a survivor may have branched past the end of the uploads.
    const Point& wanted = target_.until ? *target_.until : newest->left_at();
    const bool to_the_end =
        wanted.index() > timeline->end->index() || SamePoint(wanted, *timeline->end);
    const RestoreTarget target{.until = to_the_end ? *timeline->end : wanted,
                               .trusted = IsEndTrusted(*newest)};
    QUORATE_ASSIGN_OR_RETURN(const Listing listing, ListFor(*timeline, target));
    if (auto path = listing.PathTo(target)) return MakePlan(*timeline, target, *std::move(path));
    if (!to_the_end) return OutsideError();
    return MissingObject(
        bucket_, listing.MissingAtEnd(timeline->newest_known).value_or(timeline->name + "/*"));
  }

  RestorePlan MakePlan(const Timeline& timeline, const RestoreTarget& target,
                       ReplayPath path) const {
    RestorePlan plan{timeline, target, std::move(path), selected_.abandoned};
    plan.history.insert(plan.history.end(), selected_.history.begin(), selected_.history.end());
    plan.family_revision = plan.path.last().point.revision();
    for (const Timeline& other : timelines_) {
      if (other.family != timeline.family || !other.end) continue;
      plan.family_revision = std::max(plan.family_revision, other.end->revision());
    }
    return plan;
  }

  absl::Status CheckClocks(uint64_t now_ms) const {
    ClockRecord clocks;
    for (const Ancestor& ancestor : std::views::reverse(selected_.history)) {
      if (StoredTimeline(ancestor) == nullptr) continue;
      const uint64_t end = ancestor.end().index();
      QUORATE_ASSIGN_OR_RETURN(auto snapshots, ListSnapshots(bucket_, ancestor.timeline()));
      std::erase_if(snapshots, [&](const ObjectInfo& snapshot) { return snapshot.index() > end; });
      clocks.BeginTimeline(std::move(snapshots));
      QUORATE_RETURN_IF_ERROR(ScanChanges(bucket_, ancestor.timeline(), 0, [&](ObjectInfo changes) {
        const bool last = changes.index() >= end;
        if (last) changes.point = ancestor.end();
        if (changes.after < end) clocks.AddChanges(changes);
        return !last;
      }));
    }
    const std::optional<Ambiguity> found = clocks.Find(*target_.time_ms, now_ms);
    if (!found) return absl::OkStatus();
    return absl::FailedPreconditionError(
        fmt::format("{} is ambiguous in the archive at {}, because a clock was wrong: revision {} "
                    "has the time {}, and then the clock went back to {}. That affects times from "
                    "{} to {}; restore by revision",
                    TargetText(target_), bucket_.Describe(""), found->last.revision(),
                    TimeText(found->last.time_ms()), TimeText(found->back_to_ms),
                    found->from_ms == 0 ? "the beginning" : TimeText(found->from_ms),
                    found->to_ms == UINT64_MAX ? "the end" : TimeText(found->to_ms)));
  }

  absl::Status CheckShipped(uint64_t now_ms) const {
    const Timeline* newest =
        selected_.history.empty() ? nullptr : StoredTimeline(selected_.history.front());
    if (!target_.time_ms || newest == nullptr || newest->format < 2) return absl::OkStatus();
    const uint64_t end_ms = selected_.history.front().end().time_ms();
    // A user who asks for "now" may have a clock that is a little ahead.
    if (*target_.time_ms <= end_ms || *target_.time_ms > now_ms + kClockToleranceMs ||
        now_ms > end_ms + kLongestSilenceMs) {
      return absl::OkStatus();
    }
    absl::Status status = absl::UnavailableError(
        fmt::format("the archive at {} reaches {}, and {} is not yet uploaded",
                    bucket_.Describe(""), TimeText(end_ms), TargetText(target_)));
    status.SetPayload(kNotYet, {});
    return status;
  }

  absl::Status OutsideError() const {
    std::vector<std::string> windows;
    std::string remarks;
    for (const Ancestor& ancestor : selected_.history) {
      const Timeline* timeline = StoredTimeline(ancestor);
      if (timeline == nullptr) continue;
      QUORATE_ASSIGN_OR_RETURN(const Listing outline, ListOutline(bucket_, timeline->name));
      const std::vector<admin::v1::Window> own = WindowsUntil(outline, ancestor.end());
      for (const auto& window : std::views::reverse(own)) windows.push_back(WindowText(window));
      for (const std::string& key : outline.Missing(timeline->newest_known)) {
        remarks += fmt::format("; {} is missing", bucket_.Describe(key));
      }
    }
    const auto is_other = [&](const Timeline& timeline) {
      const auto own = std::ranges::find(selected_.history, timeline.name, &Ancestor::timeline);
      return timeline.end &&
             (own == selected_.history.end() || own->end().index() < timeline.end->index());
    };
    if (std::ranges::any_of(timelines_, is_other)) {
      remarks += "; `quorate backup list` shows other timelines, which must be chosen by name";
    }
    return absl::OutOfRangeError(fmt::format(
        "{} is outside the archive at {}, which holds {}{}", TargetText(target_),
        bucket_.Describe(""),
        windows.empty() ? "nothing" : fmt::to_string(fmt::join(windows, " and ")), remarks));
  }

  bucket::Bucket& bucket_;
  const std::vector<Timeline> timelines_;
  const SelectedHistory selected_;
  const RestoreTarget target_;
};

}  // namespace

absl::StatusOr<RestorePlan> PlanRestore(bucket::Bucket& bucket, const TimelineSelector& selector,
                                        const RestoreTarget& target, WallTime now) {
  QUORATE_ASSIGN_OR_RETURN(std::vector<Timeline> timelines, ListTimelines(bucket));
  QUORATE_ASSIGN_OR_RETURN(SelectedHistory selected, SelectHistory(bucket, timelines, selector));
  return RestorePlanner(bucket, std::move(timelines), std::move(selected), target)
      .Find(UnixMilliseconds(now));
}

absl::StatusOr<RestorePlan> AwaitRestorePlan(bucket::Bucket& bucket,
                                             const TimelineSelector& selector,
                                             const RestoreTarget& target, const Clock& clock,
                                             const Progress& progress) {
  while (true) {
    absl::StatusOr<RestorePlan> plan = PlanRestore(bucket, selector, target, clock.Wall());
    if (!plan.status().GetPayload(kNotYet)) return plan;
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    QUORATE_RETURN_IF_ERROR(progress(0, 0));
  }
}

}  // namespace quorate::archive
