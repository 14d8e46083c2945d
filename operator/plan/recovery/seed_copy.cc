#include "operator/plan/recovery/seed_copy.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/views.h"

namespace quorate::plan {
namespace {

constexpr std::chrono::seconds kMaxCopyPause = std::chrono::minutes(5);

bool IsAttemptDue(const WithState& cluster) {
  const Attempts& attempts = cluster.state().attempts;
  if (attempts.count == 0 || attempts.generation != cluster.resource().generation) return true;
  const std::chrono::seconds pause(1 << std::min(attempts.count, 10));
  return cluster.now() - attempts.last_at >= std::min(pause, kMaxCopyPause);
}

// The highest revision that clients are known to have seen. If a restored cluster lost all members
// before its first upload, only its origin records a revision that it served.
int64_t ServedRevision(const WithState& cluster) {
  const std::optional<Origin>& origin = cluster.state().origin;
  int64_t served = origin ? origin->first_revision : 0;
  for (const auto& [name, report] : cluster.reports()) served = std::max(served, report.revision);
  for (const RetiredMember& retired_member : cluster.state().retired) {
    if (retired_member.end) served = std::max(served, retired_member.end->revision);
  }
  return served;
}

}  // namespace

Step TryRestoreSeed(const WithState& cluster, RestoreSeed wanted) {
  const std::string& seed_member = wanted.seed_member.name;
  if (const std::optional<Wait> copying = Copying(cluster, seed_member)) return *copying;
  const std::optional<SeedRestoreProgress>& last = cluster.reports().at(seed_member).seed_restore;
  Attempts& attempts = wanted.state.attempts;
  if (last && last->failure != attempts.failure && attempts.count > 0) {
    attempts.failure = last->failure;
    return SaveState{wanted.state, Event{"CopyFailed", last->failure, /*warning=*/true}};
  }
  if (!IsAttemptDue(cluster)) {
    if (!last)
      return Wait{"Copying", fmt::format("{} has not begun to copy the data", seed_member)};
    return Wait{
        last->refused ? "SourceRefused" : "SourceUnavailable",
        fmt::format("{} cannot copy the data, and will try again: {}", seed_member, last->failure)};
  }
  attempts.count = attempts.generation == cluster.resource().generation ? attempts.count + 1 : 1;
  attempts.last_at = cluster.now();
  attempts.generation = cluster.resource().generation;
  return wanted;
}

std::optional<Wait> Copying(const WithState& cluster, const std::string& seed_member) {
  const std::optional<SeedRestoreProgress>& seed_restore =
      cluster.reports().at(seed_member).seed_restore;
  if (!seed_restore || !seed_restore->failure.empty()) return std::nullopt;
  std::string message =
      fmt::format("{} is copying the data: {}", seed_member, seed_restore->progress);
  const std::string& failure = cluster.state().attempts.failure;
  if (!failure.empty()) message += "; an earlier attempt failed: " + failure;
  return Wait{"Copying", message};
}

std::optional<std::string> WhyNoTimeline(const Report& seed_member,
                                         const std::optional<FromArchive>& archive) {
  if (!seed_member.first_format || !archive || archive->point.timeline.empty()) return std::nullopt;
  return "members of version 0.1 cannot choose a timeline; set spec.image to a newer version";
}

RestoreSeed FromOwnArchive(const WithState& cluster, const RestorePoint& point) {
  const NewCluster& new_cluster = *NewClusterOf(cluster.state());
  const Member& seed_member = new_cluster.seed_member;
  RestoreSeed restore{.state = cluster.state(),
                      .cluster_id = new_cluster.cluster_id,
                      .seed_member = {seed_member.id, seed_member.name, /*voter=*/true,
                                      cluster.reports().at(seed_member.name).incarnation},
                      .served_revision = ServedRevision(cluster)};
  restore.state.recovery->new_cluster->seed_member.phase = MemberPhase::kJoining;
  if (const std::optional<Backup>& backup = cluster.spec().backup) {
    restore.source.archive = {.storage = backup->storage,
                              .encryption_secret = backup->encryption_secret,
                              .point = point,
                              .cluster_id = cluster.state().cluster_id,
                              .ancestry = cluster.state().ancestry};
  }
  return restore;
}

std::string DescribeOrigin(const Origin& origin) {
  if (origin.kind == OriginKind::kFollowed)
    return "the standby makes a new copy of " + origin.source;
  std::string text =
      fmt::format("the data comes from {} at revision {}", origin.source, origin.point.revision);
  if (origin.first_revision != origin.point.revision) {
    text += fmt::format(", and revisions continue from {}", origin.first_revision);
  }
  return origin.remark.empty() ? text : fmt::format("{}; {}", text, origin.remark);
}

std::optional<Step> StartImportedLeases(const Idle& cluster) {
  if (!cluster.leader().leases_held) return std::nullopt;
  return IfDue(cluster, StartLeases{cluster.leader_name()});
}

bool WatchesSource(const WithState& cluster) {
  return cluster.spec().bootstrap.etcd && cluster.state().origin &&
         cluster.state().origin->kind == OriginKind::kEtcd && cluster.state().source_moved_to == 0;
}

// The change is recorded, because the source will soon be shut down and cannot be asked again.
std::optional<Step> NoteSourceChange(const WithState& cluster) {
  if (!WatchesSource(cluster)) return std::nullopt;
  const int64_t copied = cluster.state().origin->point.revision;
  if (cluster.observed().source.revision <= copied) return std::nullopt;
  State state = cluster.state();
  state.source_moved_to = cluster.observed().source.revision;
  return SaveState{state,
                   Event{"SourceChanged",
                         fmt::format("the etcd that was copied at revision {} has since changed "
                                     "to revision {}; this cluster lacks those writes",
                                     copied, state.source_moved_to),
                         /*warning=*/true}};
}

}  // namespace quorate::plan
