#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <vector>

#include "member/backup/etcd_snapshot/import.h"
#include "member/common/api/membership.pb.h"
#include "member/common/base/disk.h"
#include "member/common/base/ids.h"
#include "member/engine/engine.h"

namespace quorate::restore {

// A new cluster that begins with old data.
struct NewCluster {
  ClusterId cluster{};
  MemberId self{};
  std::vector<api::Member> voters;
};

// Gives an empty engine the store's records, except those for members and progress.
using EngineFiller = absl::FunctionRef<absl::StatusOr<etcd_snapshot::Revisions>(engine::Engine&)>;

// Makes `path`, which must not exist, the data directory of one of the voters; see Staging for how
// to make that atomic. Every voter must be given the same records. If `wal_dir` is set, the log is
// written there, after the records.
absl::Status CreateDataDir(Disk& disk, const std::string& path, const std::string& wal_dir,
                           const NewCluster& new_cluster, EngineFiller fill);

}  // namespace quorate::restore
