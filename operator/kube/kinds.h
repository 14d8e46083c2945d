// The kinds of object that the operator handles, and how one object is named.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace quorate::kube {

using Json = nlohmann::json;

// The strings are not copied, so define each kind as a constant.
struct Kind {
  std::string_view api_version;  // "v1", or "GROUP/VERSION"
  std::string_view name;
  std::string_view plural;
  bool namespaced = true;
  // The kind's CRD belongs to another product. If that CRD is not installed, lists are empty.
  bool add_on = false;
};

inline constexpr Kind kPvc{"v1", "PersistentVolumeClaim", "persistentvolumeclaims"};
inline constexpr Kind kConfigMap{"v1", "ConfigMap", "configmaps"};
inline constexpr Kind kDeployment{"apps/v1", "Deployment", "deployments"};
inline constexpr Kind kDisruptionBudget{"policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"};
inline constexpr Kind kEvent{"events.k8s.io/v1", "Event", "events"};
inline constexpr Kind kLease{"coordination.k8s.io/v1", "Lease", "leases"};
inline constexpr Kind kNode{"v1", "Node", "nodes", /*namespaced=*/false};
inline constexpr Kind kPod{"v1", "Pod", "pods"};
inline constexpr Kind kPodMonitor{"monitoring.coreos.com/v1", "PodMonitor", "podmonitors",
                                  /*namespaced=*/true, /*add_on=*/true};
inline constexpr Kind kSecret{"v1", "Secret", "secrets"};
inline constexpr Kind kService{"v1", "Service", "services"};
inline constexpr Kind kVolume{"v1", "PersistentVolume", "persistentvolumes", /*namespaced=*/false};
inline constexpr Kind kStorageClass{"storage.k8s.io/v1", "StorageClass", "storageclasses",
                                    /*namespaced=*/false};

struct Key {
  std::string ns;  // Empty for a kind without namespaces, such as Node.
  std::string name;

  auto operator<=>(const Key&) const = default;
};

// A set of objects of one kind.
struct Selection {
  std::string ns;      // Empty for all namespaces.
  std::string labels;  // As for `kubectl -l`; empty for all objects.
};

// The text at `pointer`, such as "/metadata/uid". Empty if it is absent or is not text.
std::string TextAt(const Json& object, const std::string& pointer);

Key KeyOf(const Json& object);
std::string VersionOf(const Json& object);
std::string UidOf(const Json& object);

}  // namespace quorate::kube
