#pragma once

#include "member/follow/leader/leading.h"
#include "member/follow/leader/scratch.h"

namespace quorate::follow {

// The state of the source at one moment, in the records of `scratch`.
struct SourceState {
  std::shared_ptr<Scratch> scratch;
  uint64_t source_id = 0;
  Revision revision = 0;
  Revision compacted = 0;
  Revision bump = 0;
  // It was read after this index of the standby's log.
  uint64_t as_of = 0;
  // Only from an archive.
  std::string timeline;
  admin::v1::Point point;
};

// What a copy takes besides the history.
struct OtherTables {
  api::SourceChanges leases;
  api::SourceChanges access;
};

Fetch<OtherTables> ReadOtherTables(Context& context, std::shared_ptr<Scratch> scratch);

// Brings the standby to that state, through its log. Only what the standby lacks is sent, so this
// is the first copy, the continuation of another leader's, and the way over a gap. Nothing is
// changed before the state is known to continue the standby's.
Step CopyIn(Leading& leading, SourceState state);

}  // namespace quorate::follow
