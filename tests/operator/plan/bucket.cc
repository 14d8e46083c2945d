#include "tests/operator/plan/bucket.h"

#include <algorithm>

namespace quorate::plan {
namespace {

constexpr uint64_t kForeignWriter = ~uint64_t{0};

absl::Status Forked() {
  return absl::FailedPreconditionError("the archive has a fork; name a timeline");
}

void CutAt(int64_t revision, Bucket::Found& found) {
  found.point.revision = revision;
  std::erase_if(found.history, [&](const Written& write) { return write.revision > revision; });
}

}  // namespace

void Bucket::Ship(ClusterId cluster, model::Ancestry& ancestry, const model::Point& end,
                  const History& history) {
  if (Has(ancestry.timeline) && timelines_.at(ancestry.timeline).last_writer == kForeignWriter) {
    ancestry.ancestors.insert(ancestry.ancestors.begin(),
                              {ancestry.timeline, ends[cluster], ends[cluster]});
    ancestry.timeline = NewName();
  }
  ancestry.archived = true;
  timelines_[ancestry.timeline] = {cluster, end, history, ancestry.writers.front().id};
  ends[cluster] = end;
}

absl::StatusOr<Bucket::Found> Bucket::FindEnd(const model::FromArchive& source) const {
  const auto end_of = [&](const std::string& name) -> absl::StatusOr<Found> {
    if (!Has(name)) return absl::NotFoundError("there is no archive of timeline " + name);
    return Found{name, timelines_.at(name).end, timelines_.at(name).history};
  };
  if (!source.point.timeline.empty()) return end_of(source.point.timeline);
  const model::Ancestry& ancestry = source.ancestry;
  if (Has(ancestry.timeline)) {
    const uint64_t writer = timelines_.at(ancestry.timeline).last_writer;
    if (std::ranges::count(ancestry.writers, writer, &model::Writer::id) == 0) return Forked();
    return end_of(ancestry.timeline);
  }
  // The cluster may have begun its timeline since it last reported.
  const auto of_cluster = [&](const auto& entry) {
    return entry.second.cluster == source.cluster_id;
  };
  if (!ancestry.ancestors.empty() && std::ranges::none_of(timelines_, of_cluster)) {
    const model::Ancestor& parent = ancestry.ancestors.front();
    QUORATE_ASSIGN_OR_RETURN(Found found, end_of(parent.timeline));
    CutAt(parent.left_at->revision, found);
    // Its log is of another cluster id, and does not compare with a survivor's.
    found.point = {.revision = found.point.revision};
    return found;
  }
  if (forked_) return Forked();
  for (const auto& [name, line] : timelines_) {
    if (line.cluster == source.cluster_id) return end_of(name);
  }
  const auto end = Raw(source.cluster_id) == 0 ? ends.begin() : ends.find(source.cluster_id);
  if (end == ends.end()) return absl::NotFoundError("there is no archive");
  return Found{.point = end->second};
}

absl::StatusOr<Bucket::Found> Bucket::Find(const model::FromArchive& source) const {
  QUORATE_ASSIGN_OR_RETURN(Found found, FindEnd(source));
  if (source.point.revision > found.point.revision) {
    return absl::OutOfRangeError("the revision is outside the archive");
  }
  CutAt(source.point.revision.value_or(found.point.revision), found);
  return found;
}

// The other timeline is far ahead by every measure, so that code that takes the newest takes it.
void Bucket::AddForeignWrite(Line& line) {
  line.end = {Next(Next(line.end.term)), line.end.index + 1000, line.end.revision + 1000};
  line.history.push_back({line.end.revision, -++last_number_});
  line.last_writer = kForeignWriter;
  forked_ = true;
}

void Bucket::Rehearse(const std::string& timeline) {
  if (!Has(timeline)) return;
  Line drill = timelines_.at(timeline);
  drill.cluster = ClusterId{0xd0};
  AddForeignWrite(drill);
  timelines_[NewName()] = drill;
}

void Bucket::RunCopyOfVolumes(const std::string& timeline) {
  if (Has(timeline)) AddForeignWrite(timelines_.at(timeline));
}

}  // namespace quorate::plan
