#include "member/backup/archive/reading/timeline_selection.h"

#include <fmt/format.h>

#include <algorithm>

#include "member/backup/archive/catalog.h"

namespace quorate::archive {
namespace {

constexpr char kHowToChoose[] = "with --timeline, or with `timeline` in the resource";

std::string DescribeBranches(std::span<const Timeline* const> branches) {
  std::vector<std::string> texts;
  for (const Timeline* branch : branches) texts.push_back(DescribeBranch(*branch));
  return fmt::to_string(fmt::join(texts, " and "));
}

std::vector<const Timeline*> OfCluster(std::span<const Timeline> timelines, ClusterId cluster) {
  std::vector<const Timeline*> found;
  for (const Timeline& timeline : timelines) {
    if (cluster == ClusterId{} || timeline.cluster == cluster) found.push_back(&timeline);
  }
  return found;
}

absl::StatusOr<SelectedHistory> SelectNamed(bucket::Bucket& bucket,
                                            std::span<const Timeline> timelines,
                                            const std::string& name) {
  const Timeline* named = FindTimeline(timelines, name);
  if (named == nullptr) return NoSuchTimeline(bucket, timelines, name);
  QUORATE_RETURN_IF_ERROR(named->head);
  return SelectedHistory{HistoryOf(*named, timelines)};
}

absl::StatusOr<SelectedHistory> SelectOnlyBranch(bucket::Bucket& bucket,
                                                 std::span<const Timeline> timelines,
                                                 ClusterId cluster) {
  const std::vector<const Timeline*> candidates = OfCluster(timelines, cluster);
  for (const Timeline* timeline : candidates) QUORATE_RETURN_IF_ERROR(timeline->head);
  const std::vector<const Timeline*> branches = Branches(candidates);
  if (branches.size() == 1) return SelectedHistory{HistoryOf(*branches[0], timelines)};
  if (branches.empty()) return NoArchive(bucket, cluster);
  const auto related = [&](const Timeline* other) { return other->family == branches[0]->family; };
  if (std::ranges::all_of(branches, related)) {
    return absl::FailedPreconditionError(
        fmt::format("the archive at {} has a fork, caused for example by a restore drill or a copy "
                    "of the volumes. Its branches are {}; choose one {}",
                    bucket.Describe(""), DescribeBranches(branches), kHowToChoose));
  }
  const auto same_id = [&](const Timeline* other) {
    return other->cluster == branches[0]->cluster;
  };
  return absl::InvalidArgumentError(fmt::format(
      "{} holds unrelated clusters: {}; {} {}", bucket.Describe(""), DescribeBranches(branches),
      std::ranges::all_of(branches, same_id) ? "they have the same id, so choose one"
                                             : "choose one by its cluster id, or",
      kHowToChoose));
}

// A cluster keeps its writer id when it starts a new timeline, while a copy of its volumes gets a
// new id. So a descendant with a known writer belongs to this cluster, even if the cluster never
// reported that timeline.
absl::StatusOr<const Timeline*> NewestOwn(bucket::Bucket& bucket,
                                          std::span<const Timeline> timelines,
                                          const admin::v1::Ancestry& ancestry) {
  const Timeline* own = FindTimeline(timelines, ancestry.timeline());
  std::string name = ancestry.timeline();
  for (size_t round = 0; round < timelines.size(); ++round) {
    const Timeline* const before = own;
    for (const Timeline& later : timelines) {
      if (std::ranges::count(later.ancestors, name, &Ancestor::timeline) == 0) continue;
      QUORATE_ASSIGN_OR_RETURN(const auto written, FurthestBy(bucket, later, ancestry.writers()));
      if (!written) continue;
      own = &later;
      name = later.name;
    }
    if (own == before) break;
  }
  return own;
}

absl::StatusOr<SelectedHistory> SelectOwn(bucket::Bucket& bucket,
                                          std::span<const Timeline> timelines,
                                          const admin::v1::Ancestry& ancestry) {
  QUORATE_ASSIGN_OR_RETURN(const Timeline* own, NewestOwn(bucket, timelines, ancestry));
  if (own == nullptr || !own->end) {
    if (ancestry.archived()) {
      return absl::DataLossError(
          fmt::format("this cluster has backed up to {}, which is missing; put it back, or restore "
                      "another timeline {}",
                      bucket.Describe(ancestry.timeline()), kHowToChoose));
    }
    const TimelineHistory ancestors(ancestry.ancestors().begin(), ancestry.ancestors().end());
    return SelectedHistory{.history = HistoryBefore(ancestors, timelines), .end_is_trusted = true};
  }
  QUORATE_RETURN_IF_ERROR(own->head);
  SelectedHistory selected{.history = HistoryOf(*own, timelines), .end_is_trusted = true};
  QUORATE_ASSIGN_OR_RETURN(const auto known, FurthestBy(bucket, *own, ancestry.writers()));
  if (known && known->index() >= own->end->index()) return selected;
  Ancestor& own_entry = selected.history.front();
  *own_entry.mutable_end() = *own_entry.mutable_left_at() = known.value_or(Point());
  selected.unknown_writer = absl::FailedPreconditionError(
      fmt::format("{} continues after revision {}, until {}, with changes that this cluster is not "
                  "known to have written, so a copy of its volumes may have written them; restore "
                  "that revision, or include those changes by choosing the timeline {}",
                  bucket.Describe(own->name), own_entry.end().revision(), TimeText(own->written_ms),
                  kHowToChoose));
  return selected;
}

absl::StatusOr<SelectedHistory> SelectUnnamed(bucket::Bucket& bucket,
                                              std::span<const Timeline> timelines,
                                              const TimelineSelector& selector) {
  const admin::v1::Ancestry& ancestry = selector.ancestry;
  if (!ancestry.timeline().empty()) return SelectOwn(bucket, timelines, ancestry);
  if (ancestry.ancestors().empty()) return SelectOnlyBranch(bucket, timelines, selector.cluster);
  // A restored cluster may have started its own timeline since it reported this ancestry.
  const bool has_begun =
      selector.cluster != ClusterId{} && !Branches(OfCluster(timelines, selector.cluster)).empty();
  return has_begun ? SelectOnlyBranch(bucket, timelines, selector.cluster)
                   : SelectOwn(bucket, timelines, ancestry);
}

}  // namespace

absl::StatusOr<SelectedHistory> SelectHistory(bucket::Bucket& bucket,
                                              std::span<const Timeline> timelines,
                                              const TimelineSelector& selector) {
  if (selector.timeline.empty()) return SelectUnnamed(bucket, timelines, selector);
  QUORATE_ASSIGN_OR_RETURN(SelectedHistory selected,
                           SelectNamed(bucket, timelines, selector.timeline));
  if (const Timeline* own = FindTimeline(timelines, selector.ancestry.timeline())) {
    selected.abandoned = HistoryOf(*own, timelines);
    std::erase_if(selected.abandoned, [&](const Ancestor& ancestor) {
      return std::ranges::count(selected.history, ancestor.timeline(), &Ancestor::timeline) > 0;
    });
  }
  return selected;
}

}  // namespace quorate::archive
