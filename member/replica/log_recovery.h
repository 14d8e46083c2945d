#pragma once

#include "member/raft/log.h"
#include "member/store/store.h"
#include "member/wal/wal.h"

namespace quorate::replica {

// Combines the WAL's contents with the state, which was flushed separately. Fails with DataLoss
// unless together they cover every committed entry.
absl::StatusOr<raft::Log> RecoverLog(wal::WalContents contents, const store::Store& store);

// If `log` has lost its tail, logs a warning that says what `self` will do about it.
void WarnOfDoubt(MemberId self, const raft::Log& log);

// Makes `self` the only member, by appending a configuration and committing the complete log. The
// log's tail may hold acknowledged writes, even if this member never learned of their commit. The
// other members are recorded as removed. `epoch` is a random id, by which they can tell this
// cluster from theirs.
absl::Status ForceNewCluster(MemberId self, Term term, uint64_t epoch, raft::Log& log);

}  // namespace quorate::replica
