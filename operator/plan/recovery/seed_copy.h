// A seed member copies existing data: for a new resource with spec.bootstrap, a recovery or a
// restore.
#pragma once

#include <optional>
#include <string>

#include "operator/plan/views.h"

namespace quorate::plan {

// Returns `wanted` unless the seed member is still copying. After a failure it first waits, for
// longer each time, because an attempt may download all the data. An edit of the spec ends the
// wait.
Step TryRestoreSeed(const WithState& cluster, RestoreSeed wanted);

// Set while the seed member is copying.
std::optional<Wait> Copying(const WithState& cluster, const std::string& seed_member);

// Why the seed member must not be sent to this archive: version 0.1 would ignore the timeline.
std::optional<std::string> WhyNoTimeline(const Report& seed_member,
                                         const std::optional<FromArchive>& archive);

// The step that makes the new cluster's seed member copy the cluster's own history up to `point`.
// The seed member must have responded. The step has no source if there is no spec.backup.
RestoreSeed FromOwnArchive(const WithState& cluster, const RestorePoint& point);

// Such as "the data comes from demo-1 at revision 7, and revisions continue from 1000000007".
std::string DescribeOrigin(const Origin& origin);

// The operator still asks the etcd that was imported whether it has changed.
bool WatchesSource(const WithState& cluster);

// ---- Rules

std::optional<Step> NoteSourceChange(const WithState& cluster);

std::optional<Step> StartImportedLeases(const Idle& cluster);

}  // namespace quorate::plan
