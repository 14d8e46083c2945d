#include "member/follow/leader/archive_feed.h"

#include <algorithm>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/changes.h"
#include "member/backup/archive/open.h"
#include "member/backup/archive/reading/replay.h"
#include "member/follow/leader/copier.h"
#include "member/follow/leader/stop_on_exit.h"

namespace quorate::follow {
namespace {

using archive::Archive;
using archive::ObjectInfo;
using archive::Point;

constexpr Duration kListInterval = std::chrono::seconds(1);
// Looking for a later timeline takes several requests.
constexpr int kListsPerPlan = 10;
constexpr size_t kMostObjectsAtOnce = 64;
constexpr uint64_t kMostBytesAtOnce = 2 << 20;

// Where a standby is in its source's history.
struct Place {
  uint64_t source_id = 0;
  // Empty if it has never read from an archive, or has since followed a live source.
  std::string timeline;
  Point point;
};

Place PlaceOf(const Context& context) {
  const FollowState& state = context.state();
  Place place{state.source_id(), state.timeline(), state.point()};
  if (!context.following().copying() && place.point.revision() != context.revision())
    place.timeline.clear();
  return place;
}

// The plan for the newest point, if that continues the standby's history.
absl::StatusOr<archive::RestorePlan> PlanNewest(const Archive& archive, const Place& place,
                                                WallTime now) {
  absl::StatusOr<archive::RestorePlan> plan = archive::PlanRestore(*archive.bucket, {}, {}, now);
  if (absl::IsOutOfRange(plan.status())) return absl::UnavailableError(plan.status().message());
  if (!plan.ok() || place.source_id == 0) return plan;
  const auto reaches_place = [&](const archive::Ancestor& ancestor) {
    const Point& end = ancestor.has_left_at() ? ancestor.left_at() : ancestor.end();
    return ancestor.timeline() == place.timeline && end.index() >= place.point.index();
  };
  const bool continues = place.timeline.empty()
                             ? plan->timeline.cluster == ClusterId{place.source_id}
                             : std::ranges::any_of(plan->history, reaches_place);
  if (continues) return plan;
  // Not Aborted, which is for good: the newest timeline may be a drill's, and be pruned.
  return absl::AlreadyExistsError(
      fmt::format("the archive at {} has another history: its newest timeline, {}, does not "
                  "descend from what this cluster has",
                  archive.bucket->Describe(""), plan->timeline.name));
}

absl::StatusOr<SourceState> Restore(const Archive& archive, const Place& place, WallTime now,
                                    SourceState state, const std::stop_token& stop) {
  QUORATE_ASSIGN_OR_RETURN(const archive::RestorePlan plan, PlanNewest(archive, place, now));
  QUORATE_ASSIGN_OR_RETURN(engine::Engine* const engine, state.scratch->Engine());
  QUORATE_ASSIGN_OR_RETURN(const archive::RestoredData data,
                           archive::Replay(archive, plan, *engine, archive::ProgressUntil(stop)));
  state.scratch->records = RecordsOf(*engine);
  state.source_id = Raw(plan.timeline.cluster);
  state.revision = data.point.revision();
  state.compacted = data.compact_revision;
  state.timeline = plan.timeline.name;
  state.point = data.point;
  return state;
}

// A frame never ends inside an entry, so its last point is one that later objects can follow.
absl::Status AddFrame(api::Effects& frame, const std::string& timeline,
                      std::vector<api::SourceChanges>& commands) {
  if (frame.ByteSizeLong() > kLargestRevisionBytes) {
    return absl::OutOfRangeError(
        "the archive has a change that is too large for one entry of the log");
  }
  api::SourceChanges& changes = commands.emplace_back();
  changes.set_timeline(timeline);
  for (api::Effects::Effect& effect : *frame.mutable_effects()) {
    for (api::Effects::Record& record : *effect.mutable_records())
      *changes.add_records() = std::move(record);
    if (effect.has_compact_revision()) changes.set_compact_revision(effect.compact_revision());
    *changes.mutable_point() = effect.point();
  }
  return absl::OkStatus();
}

struct Found {
  std::vector<api::SourceChanges> commands;
  // With `look_further`: why the archive's newest point is not one that the standby will reach.
  absl::Status further;
};

// With `look_further`, it fails with OutOfRange if the history goes on after a gap, or in another
// timeline.
absl::StatusOr<Found> ReadAfter(const Archive& archive, const Place& place, bool look_further,
                                WallTime now) {
  // Before the listing, so that what is uploaded in between is not taken for a gap.
  absl::StatusOr<archive::RestorePlan> plan;
  if (look_further) plan = PlanNewest(archive, place, now);
  Found found{.further = plan.status()};
  archive::Listing listing;
  uint64_t bytes = 0;
  QUORATE_RETURN_IF_ERROR(archive::ScanChanges(
      *archive.bucket, place.timeline, place.point.index() + 1, [&](ObjectInfo object) {
        bytes += object.size;
        listing.changes.push_back(std::move(object));
        return listing.changes.size() < kMostObjectsAtOnce && bytes < kMostBytesAtOnce;
      }));
  const std::vector<ObjectInfo> objects = listing.ChangesAfter(place.point.index(), {});
  if (objects.empty() && plan.ok() &&
      (plan->timeline.name != place.timeline || plan->path.last().index() > place.point.index())) {
    return absl::OutOfRangeError("the archive goes on from a snapshot");
  }
  Point reached = place.point;
  QUORATE_RETURN_IF_ERROR(archive::DownloadEach(
      archive, objects,
      [&](const ObjectInfo& object,
          const absl::StatusOr<archive::DownloadedChanges>& changes) -> absl::Status {
        QUORATE_RETURN_IF_ERROR(changes.status());
        QUORATE_ASSIGN_OR_RETURN(
            const bool continues,
            archive::ReadEffectsAfter(archive, object, *changes, reached, [&](api::Effects& frame) {
              return AddFrame(frame, place.timeline, found.commands);
            }));
        if (!continues)
          return archive::TwoWritersError(*archive.bucket, object, reached.revision());
        reached = object.point;
        return absl::OkStatus();
      }));
  return found;
}

// Each call opens the archive again, so that a new key takes effect.
template <typename Work>
auto WithArchive(Context& context, std::stop_token stop, Work work) {
  const WallTime now = context.replica().environment().clock.Wall();
  using Result = decltype(work(Archive(), Place(), now));
  return context.Offload(WorkerQueue::kFollowing,
                         [open = context.connectors().open_archive, stop = std::move(stop),
                          place = PlaceOf(context), now, work = std::move(work)]() -> Result {
                           QUORATE_ASSIGN_OR_RETURN(const Archive archive, open(stop));
                           return work(archive, place, now);
                         });
}

Fetch<SourceState> RestoreNewest(Context& context, const std::stop_token& stop) {
  SourceState empty;
  empty.scratch = Scratch::Make(context, WorkerQueue::kFollowing);
  empty.as_of = context.store().applied().index();
  return WithArchive(context, stop,
                     [empty, stop](const Archive& archive, const Place& place, WallTime now) {
                       return Restore(archive, place, now, empty, stop);
                     });
}

Fetch<Found> ReadNext(Context& context, const std::stop_token& stop, bool look_further) {
  return WithArchive(context, stop,
                     [look_further](const Archive& archive, const Place& place, WallTime now) {
                       return ReadAfter(archive, place, look_further, now);
                     });
}

}  // namespace

Step FollowArchive(Leading& leading, bool copy) {
  Context& context = leading.context;
  if (!context.state().diverged().empty()) co_return absl::AbortedError(context.state().diverged());
  const StopOnExit stop;
  if (copy || context.following().copying() || PlaceOf(context).timeline.empty()) {
    leading.report.set_progress("reading the archive");
    QUORATE_AWAIT_VALUE_OR_RETURN(SourceState state, RestoreNewest(context, stop.token()));
    QUORATE_AWAIT_OR_RETURN(CopyIn(leading, std::move(state)));
    leading.report.clear_progress();
  }
  for (int empty_lists = 0;;) {
    const bool look_further = empty_lists % kListsPerPlan == 1 ||
                              context.state().promotion().state() == Promotion::REQUESTED;
    QUORATE_AWAIT_VALUE_OR_RETURN(Found found, ReadNext(context, stop.token(), look_further));
    std::vector<api::SourceChanges>& commands = found.commands;
    leading.errors.erase("following");
    if (look_further)
      QUORATE_AWAIT_OR_RETURN(leading.Note(Leading::kLaterTimelines, found.further));
    leading.receiving = true;
    leading.report.set_source_revision(commands.empty() ? context.revision()
                                                        : commands.back().point().revision());
    for (api::SourceChanges& changes : commands)
      QUORATE_AWAIT_OR_RETURN(leading.CommitChanges(std::move(changes)));
    empty_lists = commands.empty() ? empty_lists + 1 : 0;
    if (!commands.empty()) continue;
    ++leading.archive_ends;
    QUORATE_AWAIT_OR_RETURN(context.Sleep(kListInterval));
  }
}

}  // namespace quorate::follow
