// Whether a directory may hold a member's log. None of these functions changes anything.
#pragma once

#include <string>

#include "member/common/api/raft.pb.h"
#include "member/common/api/storage.pb.h"
#include "member/common/base/disk.h"

namespace quorate::replica {

// Where the log is expected: in `wal_dir`, or in the data directory if that is empty.
std::string WalPath(const std::string& data_dir, const std::string& wal_dir);

// The name in `data_dir` below which `wal_dir` lies; empty if it lies elsewhere, or is not set.
// Fails if the member needs that place for something else.
absl::StatusOr<std::string> EntryThatHoldsWalDir(const std::string& data_dir,
                                                 const std::string& wal_dir);

// For a blank member, which will make a new log. `wal_dir` may be missing, and may hold other
// files, but no log except one that this member began and never used.
absl::Status CheckWalDirIsUnused(Disk& disk, const std::string& wal_dir,
                                 const api::Identity& identity);

// For a member with data: WalPath must hold its own log, and not an older copy. The log's content
// is not checked. If the log has just left the data directory, call CheckMovedLogIsCurrent too.
absl::Status CheckWalDirIsOwn(Disk& disk, const std::string& data_dir, const std::string& wal_dir,
                              const api::Identity& identity);

// An earlier version leaves the stamps as they are. If one ran last, only the state can show that
// `wal_dir` has an older copy: it has then `applied` more than the log's `reach`.
absl::Status CheckMovedLogIsCurrent(const std::string& wal_dir, const api::Position& reach,
                                    const api::Position& applied);

}  // namespace quorate::replica
