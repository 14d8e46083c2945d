#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "member/cli/config/configure.h"

namespace quorate::cli {

using Arguments = std::vector<std::string_view>;

inline absl::StatusOr<Config> Parse(const Arguments& arguments, const Arguments& environment = {}) {
  QUORATE_ASSIGN_OR_RETURN(const Settings settings, ReadSettings(arguments, environment));
  return Configure(settings);
}

inline std::vector<std::string> NoticedNames(const Config& config) {
  std::vector<std::string> names;
  for (const flags::Warning& warning : config.warnings) names.push_back(warning.names);
  return names;
}

}  // namespace quorate::cli
