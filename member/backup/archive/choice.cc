#include "member/backup/archive/choice.h"

#include <fmt/format.h>

#include <algorithm>

#include "member/backup/archive/catalog.h"
#include "member/common/base/quote.h"

namespace quorate::archive {
namespace {

constexpr char kHowToName[] = "with --timeline, or with `timeline` in the resource";

std::vector<const Timeline*> OfCluster(std::span<const Timeline> timelines, ClusterId cluster) {
  std::vector<const Timeline*> found;
  for (const Timeline& timeline : timelines) {
    if (cluster == ClusterId{} || timeline.cluster == cluster) found.push_back(&timeline);
  }
  return found;
}

absl::StatusOr<Choice> ChooseNamed(bucket::Bucket& bucket, std::span<const Timeline> timelines,
                                   const std::string& name) {
  const Timeline* named = FindTimeline(timelines, name);
  if (named == nullptr) return NoSuchTimeline(bucket, timelines, name);
  QUORATE_RETURN_IF_ERROR(named->head);
  return Choice{HistoryOf(*named, timelines)};
}

absl::StatusOr<Choice> ChooseOnlyBranch(bucket::Bucket& bucket, std::span<const Timeline> timelines,
                                        ClusterId cluster) {
  const std::vector<const Timeline*> candidates = OfCluster(timelines, cluster);
  for (const Timeline* timeline : candidates) QUORATE_RETURN_IF_ERROR(timeline->head);
  const std::vector<const Timeline*> branches = Branches(candidates);
  if (branches.size() == 1) return Choice{HistoryOf(*branches[0], timelines)};
  if (branches.empty()) {
    const std::string whose =
        cluster == ClusterId{} ? "" : fmt::format(" of cluster {:x}", Raw(cluster));
    return absl::NotFoundError(
        fmt::format("there is no archive{} at {}; check the location", whose, bucket.Describe("")));
  }
  const auto related = [&](const Timeline* other) { return other->family == branches[0]->family; };
  if (std::ranges::all_of(branches, related)) {
    return absl::FailedPreconditionError(
        fmt::format("the archive at {} has a fork, caused for example by a restore drill or a copy of the volumes. Its branches are {}; choose one {}",
                    bucket.Describe(""), DescribeBranches(branches), kHowToName));
  }
  const auto same_id = [&](const Timeline* other) {
    return other->cluster == branches[0]->cluster;
  };
  return absl::InvalidArgumentError(fmt::format(
      "{} holds unrelated clusters: {}; {} {}", bucket.Describe(""), DescribeBranches(branches),
      std::ranges::all_of(branches, same_id) ? "they have the same id, so choose one"
                                             : "choose one by its cluster id, or",
      kHowToName));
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

absl::StatusOr<Choice> ChooseOwn(bucket::Bucket& bucket, std::span<const Timeline> timelines,
                                 const admin::v1::Ancestry& ancestry) {
  QUORATE_ASSIGN_OR_RETURN(const Timeline* own, NewestOwn(bucket, timelines, ancestry));
  if (own == nullptr || !own->end) {
    if (ancestry.archived()) {
      return absl::DataLossError(fmt::format(
          "this cluster has backed up to {}, which is missing; put it back, or choose another timeline {}",
          bucket.Describe(ancestry.timeline()), kHowToName));
    }
    const History ancestors(ancestry.ancestors().begin(), ancestry.ancestors().end());
    return Choice{.history = HistoryBefore(ancestors, timelines), .end_is_vouched = true};
  }
  QUORATE_RETURN_IF_ERROR(own->head);
  Choice choice{.history = HistoryOf(*own, timelines), .end_is_vouched = true};
  QUORATE_ASSIGN_OR_RETURN(const auto known, FurthestBy(bucket, *own, ancestry.writers()));
  if (known && known->index() >= own->end->index()) return choice;
  Ancestor& trusted = choice.history.front();
  *trusted.mutable_end() = *trusted.mutable_left_at() = known.value_or(Point());
  choice.doubt = absl::FailedPreconditionError(fmt::format(
      "{} continues after revision {}, until {}, with changes from an unknown writer, which may be a copy of its volumes; restore that revision, or include those changes by choosing the timeline {}",
      bucket.Describe(own->name), trusted.end().revision(), TimeText(own->written_ms), kHowToName));
  return choice;
}

absl::StatusOr<Choice> ChooseUnnamed(bucket::Bucket& bucket, std::span<const Timeline> timelines,
                                     const Whose& whose) {
  const admin::v1::Ancestry& ancestry = whose.ancestry;
  if (!ancestry.timeline().empty()) return ChooseOwn(bucket, timelines, ancestry);
  if (ancestry.ancestors().empty()) return ChooseOnlyBranch(bucket, timelines, whose.cluster);
  // A restored cluster may have started its own timeline since it reported this ancestry.
  const bool has_begun =
      whose.cluster != ClusterId{} && !Branches(OfCluster(timelines, whose.cluster)).empty();
  return has_begun ? ChooseOnlyBranch(bucket, timelines, whose.cluster)
                   : ChooseOwn(bucket, timelines, ancestry);
}

}  // namespace

absl::StatusOr<Choice> ChooseHistory(bucket::Bucket& bucket, std::span<const Timeline> timelines,
                                     const Whose& whose) {
  if (whose.timeline.empty()) return ChooseUnnamed(bucket, timelines, whose);
  QUORATE_ASSIGN_OR_RETURN(Choice choice, ChooseNamed(bucket, timelines, whose.timeline));
  if (const Timeline* own = FindTimeline(timelines, whose.ancestry.timeline())) {
    choice.abandoned = HistoryOf(*own, timelines);
    std::erase_if(choice.abandoned, [&](const Ancestor& ancestor) {
      return std::ranges::count(choice.history, ancestor.timeline(), &Ancestor::timeline) > 0;
    });
  }
  return choice;
}

absl::Status NoSuchTimeline(const bucket::Bucket& bucket, std::span<const Timeline> timelines,
                            std::string_view name) {
  std::vector<std::string> names;
  for (const Timeline& timeline : timelines) names.push_back(timeline.name);
  if (names.empty()) names.emplace_back("none");
  return absl::NotFoundError(fmt::format("there is no timeline {} at {}, which has {}",
                                         Quoted(name), bucket.Describe(""),
                                         fmt::join(names, ", ")));
}

std::string DescribeBranches(std::span<const Timeline* const> branches) {
  std::vector<std::string> texts;
  for (const Timeline* branch : branches) texts.push_back(DescribeBranch(*branch));
  return fmt::to_string(fmt::join(texts, " and "));
}

}  // namespace quorate::archive
