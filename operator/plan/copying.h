// A founder copies old data: for a new resource with spec.bootstrap, a recovery or a restore.
#pragma once

#include <optional>
#include <string>

#include "operator/plan/facts.h"

namespace quorate::plan {

// Takes `wanted` unless the founder is still copying. After a failure it first waits, for longer
// each time, because an attempt may download all the data. An edit of the spec ends the wait.
Step TryRestoreSeed(const Observed& observed, RestoreSeed wanted);

// The wait for a founder that is copying, if it is.
std::optional<Wait> Copying(const Observed& observed, const std::string& seed_member);

// Why the founder must not be sent to this archive: version 0.1 would ignore the timeline.
std::optional<std::string> WhyNoTimeline(const Report& seed_member,
                                         const std::optional<FromArchive>& archive);

// The order for the successor's founder, which must have answered, to copy the cluster's own
// history up to `point`. It has no source if there is no spec.backup.
RestoreSeed FromOwnArchive(const Observed& observed, const RestorePoint& point);

// Such as "the data is that of demo-1 at revision 7, and the revision goes on from 1000000007".
std::string DescribeOrigin(const Origin& origin);

// The etcd that the cluster was imported from is still to be asked whether it has changed.
bool WatchesSource(const Observed& observed);

}  // namespace quorate::plan
