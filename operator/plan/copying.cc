#include "operator/plan/copying.h"

#include <fmt/core.h>

#include <algorithm>

#include "operator/plan/rules.h"

namespace quorate::plan {
namespace {

constexpr std::chrono::seconds kLongestRefoundPause = std::chrono::minutes(5);

bool IsAttemptDue(const Observed& observed) {
  const Attempts& attempts = observed.state->attempts;
  if (attempts.count == 0 || attempts.generation != observed.cluster.generation) return true;
  const std::chrono::seconds pause(1 << std::min(attempts.count, 10));
  return observed.now - attempts.last_at >= std::min(pause, kLongestRefoundPause);
}

// A restored cluster that has lost every member, and never shipped, has left no trace but its
// origin.
int64_t ServedRevision(const Observed& observed) {
  const std::optional<Origin>& origin = observed.state->origin;
  int64_t served = origin ? origin->first_revision : 0;
  for (const auto& [name, report] : observed.reports) served = std::max(served, report.revision);
  for (const RetiredMember& retired_member : observed.state->retired) {
    if (retired_member.end) served = std::max(served, retired_member.end->revision);
  }
  return served;
}

}  // namespace

Step TryRestoreSeed(const Observed& observed, RestoreSeed wanted) {
  const std::string& seed_member = wanted.seed_member.name;
  if (const std::optional<Wait> copying = Copying(observed, seed_member)) return *copying;
  const std::optional<SeedRestore>& last = observed.reports.at(seed_member).refounding;
  Attempts& attempts = wanted.state.attempts;
  if (last && last->failure != attempts.failure && attempts.count > 0) {
    attempts.failure = last->failure;
    return SaveState{wanted.state, Notice{"CopyFailed", last->failure, /*warning=*/true}};
  }
  if (!IsAttemptDue(observed)) {
    if (!last)
      return Wait{"Copying", fmt::format("{} has not begun to copy the data", seed_member)};
    return Wait{
        last->refused ? "SourceRefused" : "SourceUnavailable",
        fmt::format("{} cannot copy the data, and will try again: {}", seed_member, last->failure)};
  }
  attempts.count = attempts.generation == observed.cluster.generation ? attempts.count + 1 : 1;
  attempts.last_at = observed.now;
  attempts.generation = observed.cluster.generation;
  return wanted;
}

std::optional<Wait> Copying(const Observed& observed, const std::string& seed_member) {
  const std::optional<SeedRestore>& refounding = observed.reports.at(seed_member).refounding;
  if (!refounding || !refounding->failure.empty()) return std::nullopt;
  std::string message =
      fmt::format("{} is copying the data: {}", seed_member, refounding->progress);
  const std::string& failure = observed.state->attempts.failure;
  if (!failure.empty()) message += "; an earlier attempt failed: " + failure;
  return Wait{"Copying", message};
}

std::optional<std::string> WhyNoTimeline(const Report& seed_member,
                                         const std::optional<FromArchive>& archive) {
  if (!seed_member.first_format || !archive || archive->point.timeline.empty()) return std::nullopt;
  return "members of version 0.1 cannot choose a timeline; set spec.image to a newer version";
}

RestoreSeed FromOwnArchive(const Observed& observed, const RestorePoint& point) {
  const Successor& successor = *SuccessorOf(*observed.state);
  const Member& seed_member = successor.seed_member;
  RestoreSeed restore{.state = *observed.state,
                      .cluster_id = successor.cluster_id,
                      .seed_member = {seed_member.id, seed_member.name, /*voter=*/true,
                                      observed.reports.at(seed_member.name).incarnation},
                      .served_revision = ServedRevision(observed)};
  restore.state.recovery->successor->seed_member.phase = MemberPhase::kJoining;
  if (const std::optional<Backup>& backup = observed.cluster.spec.backup) {
    restore.source.archive = {.s3 = backup->s3,
                              .encryption_secret = backup->encryption_secret,
                              .point = point,
                              .cluster_id = observed.state->cluster_id,
                              .ancestry = observed.state->ancestry};
  }
  return restore;
}

std::string DescribeOrigin(const Origin& origin) {
  std::string text =
      fmt::format("the data is that of {} at revision {}", origin.source, origin.point.revision);
  if (origin.first_revision != origin.point.revision) {
    text += fmt::format(", and the revision goes on from {}", origin.first_revision);
  }
  return origin.remark.empty() ? text : fmt::format("{}; {}", text, origin.remark);
}

bool WatchesSource(const Observed& observed) {
  return observed.cluster.spec.bootstrap.etcd && observed.state && observed.state->origin &&
         observed.state->origin->kind == OriginKind::kEtcd && observed.state->source_moved_to == 0;
}

// It is recorded, because the source is about to be shut down and cannot be asked again.
std::optional<Step> NoteSourceChange(const Observed& observed) {
  if (!WatchesSource(observed)) return std::nullopt;
  const int64_t copied = observed.state->origin->point.revision;
  if (observed.source.revision <= copied) return std::nullopt;
  State state = *observed.state;
  state.source_moved_to = observed.source.revision;
  return SaveState{state, Notice{"SourceChanged",
                                 fmt::format("the etcd that was copied at revision {} has moved on "
                                             "to {}; this cluster lacks those writes",
                                             copied, state.source_moved_to),
                                 /*warning=*/true}};
}

}  // namespace quorate::plan
