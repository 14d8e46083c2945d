#include "operator/render/labels.h"

#include <nlohmann/json.hpp>

#include "operator/model/names.h"

namespace quorate::render {

using namespace model;

Json UnownedMetadata(const Cluster& cluster, const State& state, const std::string& name) {
  Json labels = ClusterLabels(cluster, state);
  labels[kManagerLabel] = kManager;
  labels["app.kubernetes.io/name"] = "quorate";
  return {{"name", name}, {"namespace", cluster.ns}, {"labels", labels}};
}

Json OwnedMetadata(const Cluster& cluster, const State& state, const std::string& name) {
  Json metadata = UnownedMetadata(cluster, state, name);
  metadata["ownerReferences"] = OwnerReferences(cluster);
  return metadata;
}

Json OwnerReferences(const Cluster& cluster) {
  const Json owner = {{"apiVersion", kApiVersion}, {"kind", kClusterKind},
                      {"name", cluster.name},      {"uid", cluster.uid},
                      {"controller", true},        {"blockOwnerDeletion", true}};
  return Json::array({owner});
}

Json ClusterLabels(const Cluster& cluster, const State& state) {
  return {{kClusterLabel, cluster.name}, {kClusterIdLabel, Hex(Raw(state.cluster_id))}};
}

Json MemberLabels(const Member& member) {
  return {{kMemberLabel, member.name},
          {kMemberIdLabel, Hex(Raw(member.id))},
          {kSlotLabel, std::to_string(member.slot)}};
}

Json RoleLabel(Role role) {
  if (role == Role::kNone) return nullptr;
  return role == Role::kVoter ? "voter" : "learner";
}

}  // namespace quorate::render
