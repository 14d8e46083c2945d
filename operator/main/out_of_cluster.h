// Running the operator outside a pod, on a kubeconfig.
#pragma once

#include <memory>
#include <string>

#include "operator/kube/kubectl.h"
#include "operator/main/operator.h"

namespace quorate::main {

struct OutOfCluster {
  std::string kubeconfig;
  std::string context;
  // Where the documented installation has its Lease, so that only one of the two acts.
  std::string lease_namespace = "quorate-system";

  // Whether a flag or the variable KUBECONFIG asks for this mode.
  bool IsRequested() const;
};

// Connects through kubectl, and fills in the settings that a pod would have supplied.
absl::StatusOr<std::shared_ptr<kube::KubectlProxy>> ConnectOutOfCluster(
    const OutOfCluster& out_of_cluster, Settings& settings);

}  // namespace quorate::main
