// The state that snapshots and archives are read into.
#pragma once

#include "member/backup/etcd_snapshot/import.h"
#include "member/engine/memory_engine.h"

namespace quorate::fuzz {

// The records of a small store with history, a compaction, a lease, an alarm, a role and a user.
engine::MemoryContent SampleState();

// Opens a store on what was restored into `engine`. If that succeeds, the store must work: it
// reads, counts, ends its leases, deletes, and compacts down to nothing.
absl::Status UseRestored(engine::Engine& engine, etcd_snapshot::Revisions revisions);

// Writes the store's Progress record to `engine`.
void SetProgress(engine::Engine& engine, etcd_snapshot::Revisions revisions);

}  // namespace quorate::fuzz
