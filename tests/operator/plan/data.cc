#include "tests/operator/plan/data.h"

#include <gtest/gtest.h>

#include "operator/plan/quorum_loss.h"

namespace quorate::plan {

Point Data::End(const std::string& name) const {
  const Copy* copy = Find(copies_, group_.disks.at(name).incarnation);
  return copy != nullptr ? copy->end : Point();
}

absl::StatusOr<Origin> Data::ReadArchive(const FromArchive& archive) const {
  if (store_down) return absl::UnavailableError("the store is down");
  if (!refusal.empty()) return absl::DataLossError(refusal);
  const auto line = Raw(archive.cluster_id) == 0 ? lines.begin() : lines.find(archive.cluster_id);
  if (line == lines.end()) return absl::NotFoundError("there is no archive");
  Origin origin{.kind = OriginKind::kArchive, .source = "the archive", .point = line->second};
  if (archive.point.revision > origin.point.revision) {
    return absl::OutOfRangeError("the revision is outside the archive");
  }
  origin.point.revision = archive.point.revision.value_or(origin.point.revision);
  return origin;
}

absl::StatusOr<Origin> Data::Read(const model::Refound& order) const {
  const auto& [archive, snapshot, etcd] = order.source;
  if (snapshot || etcd) {
    if (!refusal.empty()) return absl::DataLossError(refusal);
    return Origin{.kind = etcd ? OriginKind::kEtcd : OriginKind::kSnapshot,
                  .source = "etcd",
                  .point = {.revision = etcd_revision},
                  .first_revision = etcd_revision};
  }
  absl::StatusOr<Origin> origin;
  if (archive) origin = ReadArchive(*archive);
  if (order.survivor) {
    const std::string& name = order.survivor->name;
    if (!group_.running.contains(name) || !group_.IsIntact(*order.survivor)) {
      return absl::UnavailableError("the survivor does not answer");
    }
    EXPECT_TRUE(group_.disks.at(name).fenced) << name;
    EXPECT_GE(order.served_revision, End(name).revision);
    if (!origin.ok() || !IsNewer(origin->point, End(name))) {
      origin = Origin{.kind = OriginKind::kSurvivor, .source = name, .point = End(name)};
    }
  }
  if (origin.ok()) {
    origin->first_revision = std::max(order.served_revision, origin->point.revision) + kJump;
  }
  return origin;
}

void Data::FinishCopy(const std::string& name, Copy& copy) {
  const model::Refound order = *std::exchange(copy.order, std::nullopt);
  const absl::StatusOr<Origin> origin = Read(order);
  if (!origin.ok()) {
    copy.refounding = {.failure = std::string(Message(origin.status())),
                       .refused = !absl::IsUnavailable(origin.status())};
    return;
  }
  copy = {.end = {Term{1}, LogIndex{1}, origin->first_revision}, .origin = *origin};
  if (!order.state.recovery) {
    EXPECT_TRUE(group_.Found(order.cluster_id, order.founder).ok());
    return;
  }
  EXPECT_TRUE(group_.Join(order.cluster_id, order.founder).ok());
  group_.disks.at(name).applied = {.index = LogIndex{1}, .seats = {order.founder}};
}

void Data::Write(const Spec& spec) {
  if (group_.leader.empty()) return;
  const Report leader = group_.Inspect(group_.leader);
  if (leader.leader != leader.id) return;
  // Whoever leads has been elected for having all that was written.
  Point end;
  for (const Seat& seat : group_.latest.seats) {
    if (group_.IsActive(seat) && IsNewer(End(seat.name), end)) end = End(seat.name);
  }
  end = {leader.term, end.index + 1, end.revision + 1};
  for (const Seat& seat : group_.latest.seats) {
    if (group_.IsActive(seat)) CopyOn(seat.name).end = end;
  }
  if (spec.backup && !store_down) lines[leader.cluster_id] = end;
}

void Data::Tick(const Spec& spec) {
  for (const auto& [name, disk] : group_.disks) {
    Copy& copy = CopyOn(name);
    if (!group_.running.contains(name) || disk.damaged) {
      copy.order.reset();
      copy.refounding.reset();
    }
    if (copy.order && ++copy.seconds == kSecondsToCopy) FinishCopy(name, copy);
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
  report.refounding = copy->refounding;
  report.origin = copy->origin;
  report.backup = {.configured = spec.backup.has_value(),
                   .error = store_down ? "the store is down" : ""};
  if (const Point* shipped = Find(lines, report.cluster_id)) {
    report.backup.shipped = *shipped;
    report.backup.behind = std::chrono::seconds(copy->end.revision - shipped->revision);
    report.backup.windows = {{Point(), *shipped}};
  }
  if (group_.disks.at(name).fenced && report.state != MemberState::kBlank) {
    report.state = MemberState::kFenced;
    report.leader = {};
  } else if (copy->origin && copy->end.index == LogIndex{1} &&
             FindSeat(group_.latest, report.id) == nullptr) {
    report.leader = report.id;
    report.corrupt.clear();
  }
  return report;
}

absl::Status Data::Refound(const model::Refound& order) {
  const std::string& name = order.founder.name;
  if (!group_.running.contains(name)) return absl::UnavailableError("no answer");
  const Group::Disk& disk = group_.disks.at(name);
  if (disk.damaged || disk.incarnation != order.founder.incarnation) {
    return absl::FailedPreconditionError("another incarnation");
  }
  Copy& copy = CopyOn(name);
  if (copy.order || Raw(disk.id) != 0) return absl::OkStatus();
  copy = {.refounding = Refounding{.progress = "read 0 MiB"}, .order = order};
  orders.push_back(order);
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

void Data::SwitchTo(const std::string& founder) {
  group_.latest = group_.disks.at(founder).applied;
  group_.leader = founder;
  group_.corrupt.clear();
  group_.changes.push_back("Refound " + founder);
}

}  // namespace quorate::plan
