#pragma once

#include <map>
#include <span>
#include <string>

#include "member/common/metrics/page.h"
#include "member/common/rpc/probes.h"

namespace quorate::service {

// The results of the named checks of /livez and /readyz.
class CheckCounts {
 public:
  // Counts those of `checks` that the request, which is for one of the two probes, asks for.
  void Add(const net::Exchange& exchange, std::span<const rpc::ProbeCheck> checks);
  void Report(metrics::Page& page) const;

 private:
  struct Results {
    uint64_t passed = 0;
    uint64_t failed = 0;
    bool last_passed = false;
  };

  // By the probe's name and the check's.
  std::map<std::pair<std::string, std::string>, Results> results_;
};

}  // namespace quorate::service
