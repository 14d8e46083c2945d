// Copies etcd's data for a new cluster. Both functions fill `engine`, may use the path `scratch`,
// and block.
#pragma once

#include <string>

#include "member/backup/restore/context.h"
#include "member/host/host.h"

namespace quorate::restore {

// From a snapshot in etcd's format, in a file or in a bucket.
absl::StatusOr<host::RestoreResult> ImportSnapshot(const admin::v1::SnapshotSource& source,
                                                   const RestoreContext& context,
                                                   const std::string& scratch,
                                                   engine::Engine& engine);

// From a snapshot that a running etcd takes now.
absl::StatusOr<host::RestoreResult> ImportLiveEtcd(const admin::v1::EtcdSource& source,
                                                   const RestoreContext& context,
                                                   const std::string& scratch,
                                                   engine::Engine& engine);

}  // namespace quorate::restore
