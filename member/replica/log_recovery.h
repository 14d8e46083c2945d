#pragma once

#include "member/raft/log.h"
#include "member/store/store.h"
#include "member/wal/wal.h"

namespace quorate::replica {

// Joins the log from the disk to the state, which reached the disk apart from it. Fails with
// DataLoss unless together they cover all that was committed.
absl::StatusOr<raft::Log> RecoverLog(wal::WalContents contents, const store::Store& store);

// Logs what `self` will do about a tail that `log` has lost, if it has.
void WarnOfDoubt(MemberId self, const raft::Log& log);

// Makes `self` the only member, by an entry that commits with all before it: the tail of the log
// may hold writes that were acknowledged, though this member never heard that they committed. The
// others are recorded as removed. `epoch` is a random id, by which they tell this cluster from
// theirs.
absl::Status ForceNewCluster(MemberId self, Term term, uint64_t epoch, raft::Log& log);

}  // namespace quorate::replica
