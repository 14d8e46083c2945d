#pragma once

#include <stop_token>
#include <string>
#include <string_view>

#include "member/base/status.h"
#include "operator/kube/client.h"
#include "operator/kube/election.h"

namespace quorate::reconcile {

struct Settings {
  std::string member_image;  // For clusters that name none.
  std::string domain;        // Kubernetes' DNS domain, such as cluster.local.
  std::string pod_name;
  kube::Key lease;
  kube::ElectionTimings timings;
};

// Serves every QuorateCluster for as long as this process holds the Lease, and competes for it
// otherwise. Returns once `stop` is requested and the Lease is released.
void RunOperator(const kube::Client& client, const Settings& settings, const std::stop_token& stop);

// Kubernetes' DNS domain, from the resolv.conf of a pod in the namespace `ns`.
absl::StatusOr<std::string> FindDomain(std::string_view resolv_conf, std::string_view ns);

}  // namespace quorate::reconcile
