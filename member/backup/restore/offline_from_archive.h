// `quorate backup restore`: a point-in-time restore into a data directory, without a running
// member.
#pragma once

#include <string>

#include "member/backup/archive/reading/restore_plan.h"
#include "member/common/api/membership.pb.h"
#include "member/common/base/clock.h"
#include "member/common/base/disk.h"

namespace quorate::restore {

struct ArchiveOptions {
  std::string data_dir;
  std::string wal_dir;
  archive::TimelineSelector selector;
  archive::RestoreTarget target;
  // The new cluster's id, which should be random, and its only member. The other members must join
  // this one, because two restores would not start at the same revision.
  ClusterId cluster{};
  api::Member member;
};

// Makes a member's data directory from an archive. The directory must be missing or empty, and a
// failure leaves it that way. Users and their passwords are those of the restored point. The call
// blocks.
absl::StatusOr<admin::v1::Origin> FromArchive(Disk& disk, const Clock& clock,
                                              const archive::Archive& archive,
                                              const ArchiveOptions& options,
                                              const archive::Progress& progress);

}  // namespace quorate::restore
