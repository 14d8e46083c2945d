// How the timelines of an archive descend from one another, and where they fork. No I/O.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "member/backup/archive/listing.h"

namespace quorate::archive {

using admin::v1::Ancestor;

// A timeline as its head and the names of its newest objects describe it.
struct Timeline {
  std::string name;
  ClusterId cluster{};
  uint64_t started_ms = 0;

  // Not OK if the head is missing, altered or too new. The next three fields are then unknown.
  absl::Status head;
  uint32_t format = 0;
  std::string family;
  std::vector<Ancestor> ancestors;

  NewestKnownObject newest_known;
  // The furthest point that the timeline has reached. Unset if nothing was ever uploaded.
  std::optional<Point> end;
  // When the timeline was last written, by the writer's clock.
  uint64_t written_ms = 0;

  // The ancestor that this timeline's data came from, or null.
  const Ancestor* parent() const;
};

// The result has no windows.
admin::v1::Timeline TimelineSummary(const Timeline& timeline);

// Null if no timeline has that name.
const Timeline* FindTimeline(std::span<const Timeline> timelines, std::string_view name);

// Format 1 recorded no ancestors. Infers them where names and times leave no doubt, which is where
// each timeline was last written before the next one started.
void InferAncestors(std::span<Timeline> timelines);

// The timelines that have no successor. Several branches in one family are a fork. If a timeline
// continued after its child started, both are branches.
std::vector<const Timeline*> Branches(std::span<const Timeline* const> timelines);
std::vector<const Timeline*> BranchesOfFamily(std::span<const Timeline> all,
                                              std::string_view family);

// One cluster's history, newest first: its own timeline, and then the ancestors.
using TimelineHistory = std::vector<Ancestor>;

// The first entry is `timeline` itself, up to its end.
TimelineHistory HistoryOf(const Timeline& timeline, std::span<const Timeline> all);
// The history of a cluster whose own timeline is still empty.
TimelineHistory HistoryBefore(std::span<const Ancestor> ancestors, std::span<const Timeline> all);

// The ancestors of a new cluster that branches from `point` of the timeline `parent` in `history`.
TimelineHistory BranchAt(TimelineHistory history, std::string_view parent, const Point& point);

using Writers = google::protobuf::RepeatedPtrField<admin::v1::Writer>;

// Whether one of a cluster's `writers` uploaded the object while it still belonged to that cluster.
bool IsWrittenBy(const Writers& writers, const ObjectInfo& object);

// Merges two reports of one cluster's ancestry. Either report may be the older one.
admin::v1::Ancestry CombineAncestry(admin::v1::Ancestry first, admin::v1::Ancestry second);

// For a user who must choose a branch, such as "NAME (to revision 7, last written at TIME)".
std::string DescribeBranch(const Timeline& timeline);

}  // namespace quorate::archive
