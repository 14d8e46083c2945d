// What members report about archives, and about bootstrapping a cluster from existing data.
// member/common/api/backup.proto explains each field.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/ids.h"
#include "operator/model/time.h"

namespace quorate::admin::v1 {
class Ancestry;
class BackupStatus;
class Origin;
class Refounding;
class Snapshot;
}  // namespace quorate::admin::v1

namespace quorate::model {

// A moment in a cluster's history. Of a snapshot file or an etcd, only the revision is known.
struct Point {
  Term term{};
  LogIndex index{};
  int64_t revision = 0;
  PreciseTime time;

  bool operator==(const Point&) const = default;
};

struct Window {
  Point first;
  Point last;
};

struct Timeline {
  std::string name;
  std::vector<Window> windows;  // Oldest first.
};

struct Ancestor {
  std::string timeline;
  std::optional<Point> end;
  std::optional<Point> left_at;

  bool operator==(const Ancestor&) const = default;
};

struct Writer {
  uint64_t id = 0;
  LogIndex until{};

  bool operator==(const Writer&) const = default;
};

// Which of an archive's timelines belong to one cluster. Members of version 0.1 leave it empty.
struct Ancestry {
  std::string timeline;
  bool archived = false;
  std::vector<Writer> writers;      // Newest first.
  std::vector<Ancestor> ancestors;  // Newest first.

  bool operator==(const Ancestry&) const = default;
};

struct BackupWarning {
  // kUnknown is for those of a newer member.
  enum class Kind { kUnknown, kDeletionFails, kFork, kStaleBootstrap };

  Kind kind = Kind::kUnknown;
  std::string message;
};

struct Verification {
  PreciseTime time;  // Zero until the first has ended.
  int64_t revision = 0;
  std::string error;
};

// A follower fills in only the first three fields.
struct BackupReport {
  bool configured = false;
  Point shipped;
  Ancestry ancestry;
  std::chrono::milliseconds behind{};
  std::string error;
  std::string timeline;
  std::vector<Window> windows;  // Oldest first.
  PreciseTime snapshot_time;
  std::vector<Timeline> earlier;  // Newest first.
  bool listed = false;
  std::vector<BackupWarning> warnings;
  std::optional<Verification> verification;  // If the member has a schedule for it.
  std::string location;
};

struct ArchivedSnapshot {
  Point point;
  uint64_t size = 0;
  std::string sha256;
  std::string location;
};

struct SeedRestoreProgress {
  std::string progress;
  std::string failure;   // Empty while the copy is in progress.
  bool refused = false;  // The failure will recur until a person fixes its cause.
};

enum class OriginKind { kSurvivor, kArchive, kSnapshot, kEtcd, kFollowed };

struct Origin {
  OriginKind kind = OriginKind::kSurvivor;
  std::string source;
  Point point;
  int64_t first_revision = 0;
  std::string remark;

  bool operator==(const Origin&) const = default;
};

std::string_view Name(OriginKind kind);

BackupReport ReadBackupReport(const admin::v1::BackupStatus& wire);
ArchivedSnapshot ReadArchivedSnapshot(const admin::v1::Snapshot& wire);
SeedRestoreProgress ReadSeedRestoreProgress(const admin::v1::Refounding& wire);
Origin ReadOrigin(const admin::v1::Origin& wire);
void WriteAncestry(const Ancestry& ancestry, admin::v1::Ancestry& wire);

}  // namespace quorate::model
