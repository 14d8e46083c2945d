#pragma once

#include <string>
#include <vector>

namespace quorate::audit {

enum class Level { kWrites, kAll };

struct Options {
  // Empty: there is no audit log.
  std::vector<std::string> outputs;
  Level level = Level::kWrites;
};

}  // namespace quorate::audit
