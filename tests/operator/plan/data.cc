#include "tests/operator/plan/data.h"

#include <gtest/gtest.h>

#include "operator/plan/queries/cluster.h"
#include "operator/plan/recovery/quorum_loss.h"

namespace quorate::plan {

Point Data::End(const std::string& name) const {
  const Copy* copy = Find(copies_, group_.disks.at(name).incarnation);
  return copy != nullptr ? copy->end : Point();
}

absl::StatusOr<Bucket::Found> Data::FindPoint(const FromArchive& archive) const {
  if (bucket_down) return absl::UnavailableError("the store is down");
  if (!refusal.empty()) return absl::DataLossError(refusal);
  return bucket.Find(archive);
}

absl::StatusOr<Data::Copy> Data::ReadArchive(const FromArchive& archive) const {
  QUORATE_ASSIGN_OR_RETURN(const Bucket::Found found, FindPoint(archive));
  return Copy{.origin = Origin{OriginKind::kArchive, "the archive", found.point},
              .history = found.history,
              .ancestry = {.ancestors = {{found.timeline, found.point, found.point}}}};
}

absl::StatusOr<Data::Copy> Data::Read(const model::RestoreSeed& order) const {
  const auto& [archive, snapshot, etcd] = order.source;
  if (snapshot || etcd) {
    if (!refusal.empty()) return absl::DataLossError(refusal);
    return Copy{.origin = Origin{.kind = etcd ? OriginKind::kEtcd : OriginKind::kSnapshot,
                                 .source = "etcd",
                                 .point = {.revision = etcd_revision},
                                 .first_revision = etcd_revision}};
  }
  absl::StatusOr<Copy> read;
  if (archive) read = ReadArchive(*archive);
  if (order.survivor) {
    const std::string& name = order.survivor->name;
    if (!group_.running.contains(name) || !group_.IsIntact(*order.survivor)) {
      return absl::UnavailableError("the survivor does not respond");
    }
    EXPECT_TRUE(group_.disks.at(name).fenced) << name;
    EXPECT_GE(order.served_revision, End(name).revision);
    if (order.require_archive && !first_format) QUORATE_RETURN_IF_ERROR(read.status());
    const bool newer = read.ok() && IsNewer(read->origin->point, End(name));
    if (newer && !damage.empty()) return absl::DataLossError(damage);
    if (!newer) {
      Origin origin{.kind = OriginKind::kSurvivor, .source = name, .point = End(name)};
      if (archive && !read.ok()) origin.remark = "the archive may be newer";
      read = Copy{.origin = origin, .history = copies_.at(order.survivor->incarnation).history};
    }
  }
  if (read.ok()) {
    Origin& origin = *read->origin;
    origin.first_revision = std::max(order.served_revision, origin.point.revision) + kJump;
  }
  return read;
}

void Data::FinishCopy(const std::string& name, Copy& copy) {
  const model::RestoreSeed order = *std::exchange(copy.order, std::nullopt);
  absl::StatusOr<Copy> read = Read(order);
  if (!read.ok()) {
    copy.seed_restore = {.failure = std::string(Message(read.status())),
                         .refused = !absl::IsUnavailable(read.status())};
    return;
  }
  read->end = {Term{1}, LogIndex{1}, read->origin->first_revision};
  read->writes_before = copy.writes_before;
  copy = *std::move(read);
  if (!order.state.recovery) {
    EXPECT_TRUE(group_.BootstrapSeed(order.cluster_id, order.seed_member).ok());
    ancestry = copy.ancestry;
    leases_held = order.source.etcd.has_value();
    return;
  }
  EXPECT_TRUE(group_.Join(order.cluster_id, order.seed_member).ok());
  group_.disks.at(name).applied = {.index = LogIndex{1}, .entries = {order.seed_member}};
}

void Data::Write(const Spec& spec) {
  const auto runs = [&](const ConfigMember& entry) { return group_.running.contains(entry.name); };
  all_stopped_ |= std::ranges::none_of(group_.latest.entries, runs);
  if (group_.leader.empty()) return;
  const Report leader = group_.Inspect(group_.leader);
  if (leader.leader != leader.id) return;
  // Whoever leads has been elected for having all that was written.
  Point end;
  for (const ConfigMember& entry : group_.latest.entries) {
    if (group_.IsActive(entry) && IsNewer(End(entry.name), end)) end = End(entry.name);
  }
  end = {leader.term, end.index + 1, end.revision};
  if (read_only.empty()) history_.push_back({++end.revision, ++writes_});
  if (spec.backup) {
    if (ancestry.timeline.empty()) ancestry.timeline = bucket.NewName();
    if (std::exchange(all_stopped_, false) || ancestry.writers.empty()) {
      ancestry.writers.insert(ancestry.writers.begin(), Writer{++last_writer_});
    }
    if (!bucket_down && !read_only_bucket) {
      bucket.Ship(leader.cluster_id, ancestry, end, history_);
      last_shipped = {.revision = end.revision, .timeline = ancestry.timeline};
    }
  }
  for (const ConfigMember& entry : group_.latest.entries) {
    if (!group_.IsActive(entry)) continue;
    Copy& copy = CopyOn(entry.name);
    copy.end = end;
    copy.history = history_;
    copy.ancestry = ancestry;
  }
}

void Data::Tick(const Spec& spec) {
  for (const auto& [name, disk] : group_.disks) {
    Copy& copy = CopyOn(name);
    if (!group_.running.contains(name) || disk.damaged) {
      copy.order.reset();
      copy.seed_restore.reset();
    }
    if (!copy.order || copies_hang) continue;
    copy.seed_restore->progress = fmt::format("read {} MiB", copy.seconds);
    if (++copy.seconds == seconds_to_copy) FinishCopy(name, copy);
  }
  Write(spec);
}

Report Data::Inspect(const std::string& name, const Spec& spec) const {
  Report report = group_.Inspect(name);
  const Copy* copy = Find(copies_, group_.disks.at(name).incarnation);
  if (copy == nullptr || report.state == MemberState::kDamaged ||
      report.state == MemberState::kDiverged) {
    return report;
  }
  report.last_term = copy->end.term;
  report.last_index = copy->end.index;
  report.revision = copy->end.revision;
  report.seed_restore = copy->seed_restore;
  report.origin = copy->origin;
  report.applied_index = copy->end.index;
  report.first_format = first_format;
  report.leases_held = leases_held;
  report.follow = follow;
  if (FindConfigMember(group_.latest, report.id) != nullptr) report.read_only = read_only;
  report.backup = {.configured = spec.backup.has_value(),
                   .ancestry = first_format ? Ancestry() : copy->ancestry,
                   .error = bucket_down        ? "the store is down"
                            : read_only_bucket ? "access denied"
                                               : "",
                   .timeline = copy->ancestry.timeline};
  if (const Point* shipped = Find(bucket.ends, report.cluster_id)) {
    report.backup.shipped = *shipped;
    report.backup.behind = std::chrono::seconds(copy->end.revision - shipped->revision);
    report.backup.windows = {{Point(), *shipped}};
  }
  if (group_.disks.at(name).fenced && report.state != MemberState::kBlank) {
    report.state = MemberState::kFenced;
    report.leader = {};
  } else if ((copy->origin || copy->blank_standby) && copy->end.index == LogIndex{1} &&
             FindConfigMember(group_.latest, report.id) == nullptr) {
    report.leader = report.id;
    report.corrupt.clear();
    report.follow = {.standby = copy->blank_standby, .copying = copy->blank_standby};
  }
  return report;
}

absl::Status Data::RestoreSeed(const model::RestoreSeed& order, bool beside_leader) {
  const std::string& name = order.seed_member.name;
  if (!group_.running.contains(name)) return absl::UnavailableError("no answer");
  const Group::Disk& disk = group_.disks.at(name);
  if (disk.damaged || disk.incarnation != order.seed_member.incarnation) {
    return absl::FailedPreconditionError("another incarnation");
  }
  Copy& copy = CopyOn(name);
  if (copy.order || Raw(disk.id) != 0) return absl::OkStatus();
  copy = {.seed_restore = SeedRestoreProgress{.progress = "read 0 MiB"}, .order = order};
  if (beside_leader) copy.writes_before = writes_;
  orders.push_back(order);
  return absl::OkStatus();
}

absl::Status Data::BootstrapStandby(const BootstrapSeed& order) {
  const std::string& name = order.seed_member.name;
  QUORATE_RETURN_IF_ERROR(group_.Join(*order.cluster_id, order.seed_member));
  group_.disks.at(name).applied = {.index = LogIndex{1}, .entries = {order.seed_member}};
  CopyOn(name) = {.end = {Term{1}, LogIndex{1}, 1}, .blank_standby = true};
  return absl::OkStatus();
}

absl::Status Data::Fence(const model::Fence& order) {
  if (!group_.running.contains(order.member) || group_.stalled.contains(order.member)) {
    return absl::UnavailableError("no answer");
  }
  Group::Disk& disk = group_.disks.at(order.member);
  if (disk.cluster != order.cluster_id) return absl::FailedPreconditionError("another cluster");
  disk.fenced = true;
  return absl::OkStatus();
}

absl::Status Data::SetReadOnly(const model::SetReadOnly& order) {
  if (group_.leader.empty() || !group_.running.contains(order.leader)) {
    return absl::UnavailableError("no leader");
  }
  if (group_.disks.at(group_.leader).cluster != order.cluster_id) {
    return absl::FailedPreconditionError("another cluster");
  }
  EXPECT_FALSE(first_format);
  read_only = order.reason;
  return absl::OkStatus();
}

void Data::SwitchTo(const std::string& seed_member) {
  const Copy& copy = CopyOn(seed_member);
  EXPECT_TRUE(std::ranges::mismatch(copy.history, history_).in1 == copy.history.end())
      << seed_member << " holds another cluster's history";
  EXPECT_EQ(copy.writes_before.value_or(writes_), writes_)
      << "writes were acknowledged during the copy to " << seed_member << ", and are discarded";
  history_ = copy.history;
  ancestry = copy.ancestry;
  read_only.clear();
  follow = {.configured = follow.configured,
            .standby = copy.blank_standby,
            .copying = copy.blank_standby};
  group_.latest = group_.disks.at(seed_member).applied;
  group_.leader = seed_member;
  group_.corrupt.clear();
  group_.changes.push_back("Refound " + seed_member);
}

}  // namespace quorate::plan
