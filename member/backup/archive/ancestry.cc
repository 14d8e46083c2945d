#include "member/backup/archive/ancestry.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace quorate::archive {
namespace {

// Sorts by revision, because the clocks that named the timelines may have been wrong. A recovered
// cluster always has higher revisions than its ancestors.
void SortByDescent(std::vector<Timeline*>& family) {
  std::ranges::stable_sort(family, {},
                           [](const Timeline* timeline) { return timeline->end->revision(); });
}

// Two timelines with one cluster id come from copies of the same volumes.
bool FollowsCleanly(const Timeline& later, const Timeline& earlier) {
  return later.cluster != earlier.cluster && earlier.written_ms <= later.started_ms;
}

bool Succeeds(const Timeline& later, const Timeline& earlier) {
  return std::ranges::any_of(later.ancestors, [&](const Ancestor& ancestor) {
    return ancestor.timeline() == earlier.name &&
           (!earlier.end || earlier.end->index() <= ancestor.end().index());
  });
}

std::vector<const Timeline*> WithoutSuccessors(std::span<const Timeline* const> timelines) {
  std::vector<const Timeline*> last;
  for (const Timeline* timeline : timelines) {
    const auto succeeds = [&](const Timeline* other) { return Succeeds(*other, *timeline); };
    if (std::ranges::none_of(timelines, succeeds)) last.push_back(timeline);
  }
  return last;
}

Ancestor AsAncestor(const Timeline& timeline) {
  Ancestor ancestor;
  ancestor.set_timeline(timeline.name);
  if (timeline.end) *ancestor.mutable_end() = *timeline.end;
  return ancestor;
}

// A list of ancestors may be truncated. It then continues with the ancestors of its last entry.
void AddAncestors(std::span<const Ancestor> ancestors, std::span<const Timeline> all,
                  TimelineHistory& history) {
  for (const Ancestor& ancestor : ancestors) {
    if (std::ranges::count(history, ancestor.timeline(), &Ancestor::timeline) > 0) continue;
    history.push_back(ancestor);
    if (&ancestor != &ancestors.back()) continue;
    if (const Timeline* last = FindTimeline(all, ancestor.timeline())) {
      AddAncestors(last->ancestors, all, history);
    }
  }
}

}  // namespace

const Ancestor* Timeline::parent() const {
  const auto found = std::ranges::find_if(ancestors, &Ancestor::has_left_at);
  return found == ancestors.end() ? nullptr : &*found;
}

admin::v1::Timeline TimelineSummary(const Timeline& timeline) {
  admin::v1::Timeline summary;
  summary.set_name(timeline.name);
  summary.set_cluster_id(Raw(timeline.cluster));
  summary.set_family(timeline.family);
  return summary;
}

const Timeline* FindTimeline(std::span<const Timeline> timelines, std::string_view name) {
  const auto found = std::ranges::find(timelines, name, &Timeline::name);
  return found == timelines.end() ? nullptr : &*found;
}

void InferAncestors(std::span<Timeline> timelines) {
  std::map<std::string, std::vector<Timeline*>> families;
  for (Timeline& timeline : timelines) {
    if (timeline.format == 1 && timeline.end) families[timeline.family].push_back(&timeline);
  }
  for (auto& [name, family] : families) {
    SortByDescent(family);
    for (size_t i = 1; i < family.size(); ++i) {
      const Timeline& earlier = *family[i - 1];
      Timeline& later = *family[i];
      // Past a fork, nothing tells which branch a later timeline came from.
      if (!FollowsCleanly(later, earlier)) break;
      if (!later.ancestors.empty()) continue;
      later.ancestors = earlier.ancestors;
      later.ancestors.insert(later.ancestors.begin(), AsAncestor(earlier));
    }
  }
}

// A timeline whose first snapshot was never uploaded represents the point that it branched from. It
// has no data of its own, so it never causes a fork.
std::vector<const Timeline*> Branches(std::span<const Timeline* const> timelines) {
  std::vector<const Timeline*> candidates;
  for (const Timeline* timeline : timelines) {
    if (timeline->end || timeline->parent() != nullptr) candidates.push_back(timeline);
  }
  std::vector<const Timeline*> branches = WithoutSuccessors(candidates);
  if (branches.size() <= 1) return branches;
  std::erase_if(candidates, [](const Timeline* timeline) { return !timeline->end; });
  return WithoutSuccessors(candidates);
}

std::vector<const Timeline*> BranchesOfFamily(std::span<const Timeline> all,
                                              std::string_view family) {
  std::vector<const Timeline*> in_family;
  for (const Timeline& timeline : all) {
    if (timeline.head.ok() && timeline.family == family) in_family.push_back(&timeline);
  }
  return Branches(in_family);
}

TimelineHistory HistoryOf(const Timeline& timeline, std::span<const Timeline> all) {
  TimelineHistory history = {AsAncestor(timeline)};
  if (timeline.end) *history[0].mutable_left_at() = *timeline.end;
  AddAncestors(timeline.ancestors, all, history);
  return history;
}

TimelineHistory HistoryBefore(std::span<const Ancestor> ancestors, std::span<const Timeline> all) {
  TimelineHistory history;
  AddAncestors(ancestors, all, history);
  return history;
}

TimelineHistory BranchAt(TimelineHistory history, std::string_view parent, const Point& point) {
  for (Ancestor& ancestor : history) {
    if (ancestor.timeline() == parent) {
      *ancestor.mutable_left_at() = point;
      break;
    }
    ancestor.clear_left_at();
  }
  return history;
}

bool IsWrittenBy(const Writers& writers, const ObjectInfo& object) {
  return std::ranges::any_of(writers, [&](const admin::v1::Writer& writer) {
    return writer.id() == object.writer &&
           (writer.until() == 0 || object.index() <= writer.until());
  });
}

admin::v1::Ancestry CombineAncestry(admin::v1::Ancestry first, admin::v1::Ancestry second) {
  const bool first_is_older =
      first.timeline().empty()
          ? !second.timeline().empty() || first.ancestors().empty()
          : std::ranges::count(second.ancestors(), first.timeline(), &Ancestor::timeline) > 0;
  if (first_is_older) std::swap(first, second);
  if (first.timeline() == second.timeline() && second.archived()) first.set_archived(true);
  Writers& writers = *first.mutable_writers();
  for (const admin::v1::Writer& writer : second.writers()) {
    const auto known = std::ranges::find(writers, writer.id(), &admin::v1::Writer::id);
    if (known == writers.end()) {
      *writers.Add() = writer;
    } else if (known->until() == 0) {
      *known = writer;
    }
  }
  return first;
}

std::string DescribeBranch(const Timeline& timeline) {
  std::string text =
      fmt::format("{} (to revision {}, last written at {}", timeline.name,
                  timeline.end.value_or(Point()).revision(), TimeText(timeline.written_ms));
  if (const Ancestor* parent = timeline.parent()) {
    text += fmt::format(", branched from {} at revision {}", parent->timeline(),
                        parent->left_at().revision());
  }
  return text + ")";
}

}  // namespace quorate::archive
