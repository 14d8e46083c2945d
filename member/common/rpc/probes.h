// The parts of etcd's HTTP probes that are the same on a member and on a proxy.
#pragma once

#include <absl/status/status.h>

#include <string>
#include <string_view>
#include <vector>

#include "member/common/net/exchange.h"

namespace quorate::rpc {

// Serves GET /version and GET /livez. Any other method on the path of a probe gets 405, and any
// other request gets a redirect or 404. So serve /metrics, GET /health and GET /readyz before you
// call this.
void ServeCommonProbes(net::Exchange& exchange);

// Compresses the page if the client accepts gzip. As in etcd, any method gets it.
void RespondWithMetrics(net::Exchange& exchange, std::string text);

// For example, "/readyz" for the path "/readyz/non_learner".
std::string_view ProbeOf(std::string_view path);

// Whether the URL's query has `name=value`.
bool HasParameter(const net::Exchange& exchange, std::string_view name, std::string_view value);

// One of the named checks of /livez or /readyz.
struct ProbeCheck {
  std::string_view name;
  absl::Status result;
};

// Those of /livez, which always pass.
std::vector<ProbeCheck> LivenessChecks();

// A request selects one check by its path, or all checks except those in `?exclude=`.
bool IsCheckRequested(const net::Exchange& exchange, std::string_view check);
// Responds with the results of the requested checks.
void RespondWithChecks(net::Exchange& exchange, const std::vector<ProbeCheck>& checks);

}  // namespace quorate::rpc
