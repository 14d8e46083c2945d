// What `status` shows. No I/O.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "member/common/api/admin.pb.h"
#include "member/common/base/status.h"
#include "operator/plugin/text.h"

namespace quorate::plugin {

using InspectResult = absl::StatusOr<admin::v1::InspectResponse>;

struct InspectedMember {
  std::string node;
  InspectResult response;
};

// Everything that the Inspector has read about a cluster at one time.
struct Inspection {
  std::string time;
  Json resource;
  Json operations;  // Its QuorateOperations.
  std::map<std::string, InspectedMember> members;
  std::vector<std::string> warnings;  // What could not be read.
};

// The output of `status -o json`, whose fields docs/plugin.md lists.
Json StatusJson(const Inspection& inspection);

// The same status as text. `verbose` adds Raft's details.
std::string StatusText(const Json& status, bool verbose);

// Rows from a cluster's status: on its lost quorum, and on the periods that can be restored.
std::vector<Row> RecoveryRows(const Json& cluster_status);
std::vector<Row> WindowRows(const Json& cluster_status);

}  // namespace quorate::plugin
