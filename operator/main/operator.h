#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/status.h"
#include "member/common/net/socket.h"
#include "operator/kube/client.h"
#include "operator/kube/election.h"

namespace quorate::main {

struct Settings {
  std::string member_image;  // For clusters that name no image.
  std::string domain;        // Kubernetes' DNS domain, such as cluster.local.
  std::string pod_name;
  kube::Key lease;
  kube::ElectionTimings timings;
  std::string watch_namespace;            // Empty for all.
  std::vector<std::string> pull_secrets;  // For members' pods, in each cluster's namespace.
  bool requesters_verified = false;
  std::string metrics_url;  // Empty for none.
};

// Serves every QuorateCluster for as long as this process holds the Lease, and competes for it
// otherwise. Returns once `stop` is requested and the Lease is released. Metrics and probes are
// served on the listening socket `metrics`.
void RunOperator(const kube::Client& client, const Settings& settings, const std::stop_token& stop,
                 std::optional<net::Socket> metrics = std::nullopt);

// Kubernetes' DNS domain, from the resolv.conf of a pod in the namespace `ns`.
absl::StatusOr<std::string> FindDomain(std::string_view resolv_conf, std::string_view ns);

}  // namespace quorate::main
