#pragma once

#include <string>

#include "member/api/membership.pb.h"
#include "member/archive/route.h"
#include "member/base/disk.h"

namespace quorate::archive {

struct RestoreOptions {
  std::string data_dir;
  Whose whose;
  Goal goal;
  // The new cluster's id, which should be random, and its only member. Others join it: two restores
  // would not arrive at the same revision.
  ClusterId cluster{};
  api::Member member;
};

// Makes a member's data directory from an archive. The directory must be missing or empty, and a
// failure leaves it so. Users and their passwords are those of the restored point. It blocks.
absl::StatusOr<admin::v1::Origin> Restore(Disk& disk, const Clock& clock, const Archive& archive,
                                          const RestoreOptions& options, const Progress& progress);

}  // namespace quorate::archive
