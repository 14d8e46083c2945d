#include "operator/model/archive.h"

#include <array>

#include "member/common/api/backup.pb.h"

namespace quorate::model {
namespace {

PreciseTime FromMilliseconds(uint64_t count) {
  return PreciseTime(std::chrono::milliseconds(count));
}

Point ReadPoint(const admin::v1::Point& wire) {
  return {Term{wire.term()}, LogIndex{wire.index()}, wire.revision(),
          FromMilliseconds(wire.time_ms())};
}

void WriteWirePoint(const Point& point, admin::v1::Point& wire) {
  wire.set_term(Raw(point.term));
  wire.set_index(Raw(point.index));
  wire.set_revision(point.revision);
  wire.set_time_ms(point.time.time_since_epoch().count());
}

std::vector<Window> ReadWindows(const admin::v1::Timeline& wire) {
  std::vector<Window> windows;
  for (const admin::v1::Window& window : wire.windows()) {
    windows.push_back({ReadPoint(window.first()), ReadPoint(window.last())});
  }
  return windows;
}

Ancestry ReadAncestry(const admin::v1::Ancestry& wire) {
  Ancestry ancestry{.timeline = wire.timeline(), .archived = wire.archived()};
  for (const admin::v1::Writer& each : wire.writers()) {
    ancestry.writers.push_back({each.id(), LogIndex{each.until()}});
  }
  for (const admin::v1::Ancestor& each : wire.ancestors()) {
    Ancestor& ancestor = ancestry.ancestors.emplace_back(Ancestor{each.timeline()});
    if (each.has_end()) ancestor.end = ReadPoint(each.end());
    if (each.has_left_at()) ancestor.left_at = ReadPoint(each.left_at());
  }
  return ancestry;
}

OriginKind ReadOriginKind(admin::v1::Origin::Kind kind) {
  switch (kind) {
    case admin::v1::Origin::SURVIVOR:
      return OriginKind::kSurvivor;
    case admin::v1::Origin::SNAPSHOT:
      return OriginKind::kSnapshot;
    case admin::v1::Origin::ETCD:
      return OriginKind::kEtcd;
    default:
      return OriginKind::kArchive;
  }
}

BackupWarning::Kind ReadWarningKind(const admin::v1::BackupStatus& wire, int index) {
  if (index >= wire.warning_kinds_size()) return BackupWarning::Kind::kUnknown;
  switch (wire.warning_kinds(index)) {
    case admin::v1::BackupStatus::WARNING_DELETION_FAILS:
      return BackupWarning::Kind::kDeletionFails;
    case admin::v1::BackupStatus::WARNING_FORK:
      return BackupWarning::Kind::kFork;
    default:
      return BackupWarning::Kind::kUnknown;
  }
}

}  // namespace

std::string_view Name(OriginKind kind) {
  constexpr std::array kNames = {"Survivor", "Archive", "Snapshot", "Etcd", "Followed"};
  return kNames.at(Raw(kind));
}

BackupReport ReadBackupReport(const admin::v1::BackupStatus& wire) {
  BackupReport report{.configured = wire.configured(),
                      .shipped = ReadPoint(wire.shipped()),
                      .ancestry = ReadAncestry(wire.ancestry()),
                      .behind = std::chrono::milliseconds(wire.behind_ms()),
                      .error = wire.error(),
                      .timeline = wire.line().name(),
                      .windows = ReadWindows(wire.line()),
                      .snapshot_time = FromMilliseconds(wire.snapshot_time_ms()),
                      .listed = wire.listed(),
                      .location = wire.location()};
  if (wire.has_verification()) {
    const admin::v1::Verification& last = wire.verification();
    report.verification = {FromMilliseconds(last.time_ms()), last.revision(), last.error()};
  }
  for (int i = 0; i < wire.warnings_size(); ++i) {
    report.warnings.push_back({ReadWarningKind(wire, i), wire.warnings(i)});
  }
  for (const admin::v1::Timeline& timeline : wire.earlier()) {
    report.earlier.push_back({timeline.name(), ReadWindows(timeline)});
  }
  return report;
}

ArchivedSnapshot ReadArchivedSnapshot(const admin::v1::Snapshot& wire) {
  return {ReadPoint(wire.point()), wire.size(), wire.sha256(), wire.location()};
}

SeedRestoreProgress ReadSeedRestoreProgress(const admin::v1::Refounding& wire) {
  return {wire.progress(), wire.failure(), wire.refused()};
}

Origin ReadOrigin(const admin::v1::Origin& wire) {
  return {ReadOriginKind(wire.kind()), wire.source(), ReadPoint(wire.point()),
          wire.first_revision(), wire.remark()};
}

void WriteAncestry(const Ancestry& ancestry, admin::v1::Ancestry& wire) {
  wire.set_timeline(ancestry.timeline);
  wire.set_archived(ancestry.archived);
  for (const Writer& writer : ancestry.writers) {
    admin::v1::Writer& each = *wire.add_writers();
    each.set_id(writer.id);
    each.set_until(Raw(writer.until));
  }
  for (const Ancestor& ancestor : ancestry.ancestors) {
    admin::v1::Ancestor& each = *wire.add_ancestors();
    each.set_timeline(ancestor.timeline);
    if (ancestor.end) WriteWirePoint(*ancestor.end, *each.mutable_end());
    if (ancestor.left_at) WriteWirePoint(*ancestor.left_at, *each.mutable_left_at());
  }
}

}  // namespace quorate::model
