#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "operator/kube/client.h"
#include "operator/plugin/options.h"
#include "operator/plugin/text.h"
#include "operator/render/objects.h"

namespace quorate::plugin {

inline constexpr char kFieldManager[] = "kubectl-quorate";

// Access to one cluster, only through the API server. Reads use no cache.
struct Session {
  // Finds the namespace and the cluster as the options say, and checks that the cluster exists.
  static absl::StatusOr<Session> Open(const Options& options, const std::stop_token& stop);

  // The same, but for no cluster.
  static absl::StatusOr<Session> Connect(const Options& options, const std::stop_token& stop);

  // The QuorateCluster.
  absl::StatusOr<Json> Resource() const;
  // The objects of one kind that the operator has created for the cluster.
  absl::StatusOr<Json> ClusterObjects(const kube::Kind& kind) const;
  // The resources of one kind that name the cluster in spec.cluster.
  absl::StatusOr<Json> Attached(const kube::Kind& kind) const;
  absl::StatusOr<Json> List(const kube::Kind& kind, const kube::Selection& selection) const;
  absl::StatusOr<render::SecretData> Secret(const std::string& name) const;

  // Such as "demo in namespace shop, context prod".
  std::string Title() const;

  kube::Kubectl kubectl;
  kube::Client client;
  std::string context;     // Empty without a kubeconfig.
  model::Cluster cluster;  // Only its namespace and name.
  std::stop_token stop;
};

// The current time, in RFC 3339.
std::string Now();

}  // namespace quorate::plugin
