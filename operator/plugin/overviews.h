// What `status -A` and `backups` show, from the operator's reports. No I/O.
#pragma once

#include "operator/plugin/text.h"

namespace quorate::plugin {

Json ClustersJson(const Json& resources);
std::string ClustersText(const Json& clusters, const std::string& now);

// `snapshots` are the cluster's QuorateBackups.
Json BackupsJson(const Json& resource, const Json& snapshots);
std::string BackupsText(const Json& backups);

}  // namespace quorate::plugin
