// How the timelines of an archive descend from one another, and where they fork. No I/O.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "member/backup/archive/contents.h"

namespace quorate::archive {

using admin::v1::Ancestor;

// A timeline as its head and the names of its newest objects describe it.
struct Timeline {
  std::string name;
  ClusterId cluster{};
  uint64_t started_ms = 0;

  // Why the next three are unknown, if the head is missing, altered or too new.
  absl::Status head;
  uint32_t format = 0;
  std::string family;
  std::vector<Ancestor> ancestors;

  Promise promise;
  // The furthest point that it has had. Unset if nothing was ever shipped.
  std::optional<Point> end;
  // The last sign of its writer, by that writer's clock.
  uint64_t written_ms = 0;

  // The ancestor that its data came from, or null.
  const Ancestor* parent() const;
};

// Without its windows.
admin::v1::Timeline Summary(const Timeline& timeline);

// Null if there is none of that name.
const Timeline* FindTimeline(std::span<const Timeline> timelines, std::string_view name);

// Format 1 recorded no ancestors. Its timelines get them where names and times leave no doubt: each
// was silent for good before the next began.
void InferAncestors(std::span<Timeline> timelines);

// The timelines that no other one has succeeded. Several in one family are a fork. A timeline that
// went on after its child began is one of them, and so is the child.
std::vector<const Timeline*> Branches(std::span<const Timeline* const> timelines);
std::vector<const Timeline*> BranchesOfFamily(std::span<const Timeline> all,
                                              std::string_view family);

// One cluster's history, newest first: its own timeline, and then the ancestors.
using History = std::vector<Ancestor>;

// With the timeline itself as far as it reaches.
History HistoryOf(const Timeline& timeline, std::span<const Timeline> all);
// The same, for a cluster whose own timeline holds nothing.
History HistoryBefore(std::span<const Ancestor> ancestors, std::span<const Timeline> all);

// The ancestors of a cluster that begins at `point` of the timeline `parent` in `history`.
History LeaveAt(History history, std::string_view parent, const Point& point);

using Writers = google::protobuf::RepeatedPtrField<admin::v1::Writer>;

// Whether one of a cluster's writers stored the item while it was that cluster's.
bool IsWrittenBy(const Writers& writers, const Item& item);

// All that two reports of one cluster say. Either may be the older one.
admin::v1::Ancestry Combine(admin::v1::Ancestry first, admin::v1::Ancestry second);

// For a person who must choose, such as "NAME (to revision 7, last written at TIME)".
std::string DescribeBranch(const Timeline& timeline);

}  // namespace quorate::archive
