#include "operator/render/objects.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "operator/model/json.h"
#include "operator/model/names.h"

namespace quorate::render {
namespace {

using namespace model;

Json VoterLabels(const Cluster& cluster, const State& state) {
  Json labels = ClusterLabels(cluster, state);
  labels[kRoleLabel] = RoleLabel(Role::kVoter);
  return labels;
}

}  // namespace

Json ServicePort(const char* name, int port) {
  return {{"name", name}, {"port", port}, {"targetPort", port}, {"protocol", "TCP"}};
}

Json StateConfigMap(const Cluster& cluster, const State& state) {
  return {{"metadata", UnownedMetadata(cluster, state, StateName(cluster))},
          {"data", {{kStateKey, WriteState(state)}}}};
}

Json ClientService(const Cluster& cluster, const State& state) {
  const auto& annotations = cluster.spec.service_annotations;
  Json metadata = OwnedMetadata(cluster, state, cluster.name);
  metadata["annotations"] = annotations;
  metadata["annotations"][kOwnKeysAnnotation] =
      fmt::to_string(fmt::join(annotations | std::views::keys, ","));
  Json own = {{"spec", Json::parse(cluster.spec.service_fields)},
              {"metadata", {{"labels", Json::object()}}}};
  for (const auto& [key, value] : cluster.spec.service_labels) {
    if (!metadata["labels"].contains(key)) own["metadata"]["labels"][key] = value;
  }
  metadata["annotations"][kOwnFieldsAnnotation] = own.dump();
  Json port = ServicePort("client", kClientPort);
  if (cluster.spec.node_port != 0) port["nodePort"] = cluster.spec.node_port;
  Json service = {{"metadata", metadata},
                  {"spec",
                   {{"type", cluster.spec.service_type},
                    {"selector", VoterLabels(cluster, state)},
                    {"ports", Json::array({port})}}}};
  service.merge_patch(own);
  return service;
}

Json SelectorOf(const Json& service) {
  return {{"spec", {{"selector", service["spec"]["selector"]}}}};
}

Json ServiceRemovals(const Json& seen, const Json& wanted) {
  const Json annotations = seen["metadata"].value("annotations", Json::object());
  Json own = Json::parse(annotations.value(kOwnFieldsAnnotation, "{}"), nullptr,
                         /*allow_exceptions=*/false);
  std::vector<Json::json_pointer> fields;
  for (const char* part : {"/metadata/labels", "/spec"}) {
    const Json::json_pointer parent(part);
    if (!own.contains(parent)) continue;
    for (const auto& item : own[parent].items()) fields.push_back(parent / item.key());
  }
  const std::vector<std::string> keys =
      absl::StrSplit(annotations.value(kOwnKeysAnnotation, ""), ',', absl::SkipEmpty());
  for (const std::string& key : keys) fields.push_back("/metadata/annotations"_json_pointer / key);

  Json patch;
  for (const Json::json_pointer& field : fields) {
    if (seen.contains(field) && !wanted.contains(field))
      patch[field.parent_pointer()][field.back()] = nullptr;
  }
  if (patch.is_null()) return patch;
  // Some fields can go only together with the type, and Kubernetes gives others a default again.
  if (patch.contains("spec")) patch["spec"]["type"] = wanted["spec"]["type"];
  patch["metadata"]["annotations"][kOwnFieldsAnnotation] = nullptr;
  return patch;
}

// A member needs its name in DNS in order to become ready.
Json PeerService(const Cluster& cluster, const State& state) {
  return {{"metadata", OwnedMetadata(cluster, state, PeerServiceName(cluster))},
          {"spec",
           {{"clusterIP", "None"},
            {"publishNotReadyAddresses", true},
            {"selector", ClusterLabels(cluster, state)},
            {"ports",
             Json::array({ServicePort("client", kClientPort), ServicePort("peer", kPeerPort)})}}}};
}

// minAvailable is an absolute number, because a percentage or maxUnavailable would allow more
// evictions as evicted pods disappear.
Json DisruptionBudget(const Cluster& cluster, const State& state, int min_available) {
  const Json pods =
      IsFencedOff(state) ? ClusterLabels(cluster, state) : VoterLabels(cluster, state);
  return {{"metadata", OwnedMetadata(cluster, state, cluster.name)},
          {"spec", {{"minAvailable", min_available}, {"selector", {{"matchLabels", pods}}}}}};
}

Json Pvc(const Cluster& cluster, const State& state, const Member& member) {
  Json pvc = {{"metadata", UnownedMetadata(cluster, state, member.name)},
              {"spec",
               {{"accessModes", Json::array({"ReadWriteOnce"})},
                {"resources", {{"requests", {{"storage", cluster.spec.storage_size}}}}}}}};
  pvc["metadata"]["labels"].update(MemberLabels(member));
  pvc["metadata"]["annotations"][kSettingsAnnotation] = PvcSettings(cluster.spec);
  pvc["metadata"]["annotations"][kImageAnnotation] = state.image;
  if (const std::optional<std::string> source = BootstrapSource(cluster, state)) {
    pvc["metadata"]["annotations"][kBootstrapAnnotation] = *source;
  }
  if (cluster.spec.storage_class) pvc["spec"]["storageClassName"] = *cluster.spec.storage_class;
  return pvc;
}

Json Secret(const Cluster& cluster, const State& state, const std::string& name,
            const SecretData& data) {
  Json secret = {{"metadata", UnownedMetadata(cluster, state, name)}};
  for (const auto& [key, value] : data) secret["data"][key] = absl::Base64Escape(value);
  return secret;
}

SecretData ReadSecret(const Json& secret) {
  SecretData data;
  const Json encoded = secret.value("data", Json::object());
  for (const auto& [key, value] : encoded.items()) {
    absl::Base64Unescape(value.get<std::string>(), &data[key]);
  }
  return data;
}

bool Satisfies(const Json& actual, const Json& wanted) {
  if (wanted.is_primitive() || actual.type() != wanted.type()) return actual == wanted;
  for (const auto& [key, part] : wanted.items()) {
    if (wanted.is_array()) {
      const auto matches = [&part = part](const Json& item) { return Satisfies(item, part); };
      if (std::none_of(actual.begin(), actual.end(), matches)) return false;
    } else if (!actual.contains(key)) {
      return false;
    } else if (key == "selector" || key == "loadBalancerSourceRanges"
                   ? actual[key] != part
                   : !Satisfies(actual[key], part)) {
      return false;
    }
  }
  return true;
}

}  // namespace quorate::render
