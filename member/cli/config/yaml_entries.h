#pragma once

#include <yaml-cpp/yaml.h>

#include <string>
#include <vector>

#include "member/common/base/status.h"

namespace quorate::cli {

struct YamlEntry {
  // The key in lower case, because etcd matches keys in any case.
  std::string name;
  YAML::Node key;
  YAML::Node value;
  // A later entry has the same name.
  bool overridden = false;
};

// The entries of a YAML map in their order, as etcd sees them. The key `<<` stands for the entries
// of another map or of a list of maps, which yaml-cpp leaves to its caller.
absl::StatusOr<std::vector<YamlEntry>> EntriesOf(const YAML::Node& map);

}  // namespace quorate::cli
