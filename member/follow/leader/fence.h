// The fence that keeps a source from taking writes: a CORRUPT alarm for etcd, and a demotion for a
// Quorate. Every call may be repeated.
#pragma once

#include "member/follow/leader/mirror.h"

namespace quorate::follow {

using admin::v1::SourceFence;

// The state of a source that is fenced.
struct SourceEnd {
  Revision revision = 0;
  // Only a Quorate says it, because only that can become a standby.
  Revision compacted = 0;
  Mirror::LeaseTtls leases;
};

Fetch<SourceEnd> RaiseFence(Leading& leading, Mirror& mirror, SourceFence fence);

Step LiftFence(Leading& leading, SourceFence fence);

// The member ids in an etcd's CORRUPT alarms.
Fetch<std::vector<uint64_t>> ListCorruptAlarms(SourceClient& source);

Step SetCorruptAlarm(SourceClient& source, uint64_t member, bool on);

// Fails if `alarms` has any other than `own`: the source is corrupt, or another standby has fenced
// it.
absl::Status CheckNoOtherAlarm(const std::vector<uint64_t>& alarms, uint64_t own);

}  // namespace quorate::follow
