#include "operator/main/out_of_cluster.h"

#include <cstdlib>
#include <nlohmann/json.hpp>

namespace quorate::main {
namespace {

constexpr kube::Kind kNamespaceKind{"v1", "Namespace", "namespaces"};

kube::Kubectl KubectlFor(const OutOfCluster& out_of_cluster) {
  kube::Kubectl kubectl;
  if (!out_of_cluster.kubeconfig.empty())
    kubectl.flags.push_back("--kubeconfig=" + out_of_cluster.kubeconfig);
  if (!out_of_cluster.context.empty())
    kubectl.flags.push_back("--context=" + out_of_cluster.context);
  return kubectl;
}

}  // namespace

bool OutOfCluster::IsRequested() const {
  const char* variable = std::getenv("KUBECONFIG");
  return !kubeconfig.empty() || !context.empty() || (variable != nullptr && *variable != '\0');
}

absl::StatusOr<std::shared_ptr<kube::KubectlProxy>> ConnectOutOfCluster(
    const OutOfCluster& out_of_cluster, Settings& settings) {
  // A guess would go into the certificates of every new cluster.
  if (settings.domain.empty()) {
    return absl::InvalidArgumentError(
        "outside a pod, Kubernetes' DNS domain cannot be found out; give it, most often as "
        "--cluster-domain=cluster.local");
  }
  const kube::Kubectl kubectl = KubectlFor(out_of_cluster);
  // With no context, kubectl would try localhost.
  QUORATE_RETURN_IF_ERROR(kubectl.CurrentContext({}).status());
  QUORATE_ASSIGN_OR_RETURN(auto proxy, kube::KubectlProxy::Start(kubectl, {}));
  const kube::Client client(proxy, {.tries = 1});
  if (absl::IsNotFound(client.Get(kNamespaceKind, {"", out_of_cluster.lease_namespace}).status())) {
    return absl::NotFoundError(
        fmt::format("there is no namespace {} for the operator's Lease; create it, or name another "
                    "with --lease-namespace",
                    out_of_cluster.lease_namespace));
  }
  settings.lease.ns = out_of_cluster.lease_namespace;
  return proxy;
}

}  // namespace quorate::main
