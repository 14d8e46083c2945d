#pragma once

#include <cstdint>
#include <string>

namespace quorate::diagnosis {

// etcd's --distributed-tracing- flags.
struct TracingOptions {
  static constexpr int64_t kMillion = 1'000'000;

  bool enabled = false;
  std::string address;
  std::string service_name;
  std::string instance_id;
  int64_t samples_per_million = 0;
};

}  // namespace quorate::diagnosis
