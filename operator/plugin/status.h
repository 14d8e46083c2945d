// What `status` shows. No I/O.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "member/common/api/admin.pb.h"
#include "member/common/base/status.h"
#include "operator/plugin/text.h"

namespace quorate::plugin {

using Answer = absl::StatusOr<admin::v1::InspectResponse>;

struct MemberSight {
  std::string node;
  Answer answer;
};

// All that one look at a cluster has found.
struct Sight {
  std::string time;
  Json resource;
  Json operations;  // Its QuorateOperations.
  std::map<std::string, MemberSight> members;
  std::vector<std::string> warnings;  // What could not be read.
};

// The output of `status -o json`, whose fields docs/plugin.md lists.
Json StatusJson(const Sight& sight);

// The same for a person.
std::string StatusText(const Json& status);

// What a cluster's status says of its lost quorum, and of what can be restored.
std::vector<Row> RecoveryRows(const Json& cluster_status);
std::vector<Row> WindowRows(const Json& cluster_status);

}  // namespace quorate::plugin
