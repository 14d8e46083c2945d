#include "operator/render/pod_monitor.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "operator/model/names.h"

namespace quorate::render {
namespace {

// The comma-separated keys of the labels that came from the spec.
constexpr char kLabelKeysAnnotation[] = "quorate.io/labels";

// Copies a pod's label to its series. The default action is written out, because Kubernetes would
// add it and the object would then differ.
Json Relabeling(const char* pod_label, const char* series_label) {
  const std::string source =
      "__meta_kubernetes_pod_label_" + absl::StrReplaceAll(pod_label, {{".", "_"}, {"/", "_"}});
  return {{"action", "replace"},
          {"sourceLabels", Json::array({source})},
          {"targetLabel", series_label}};
}

}  // namespace

Json PodMonitor(const model::Cluster& cluster, const model::State& state) {
  Json metadata = OwnedMetadata(cluster, state, cluster.name);
  std::vector<std::string> keys;
  for (const auto& [key, value] : cluster.spec.pod_monitor_labels) {
    if (metadata["labels"].emplace(key, value).second) keys.push_back(key);
  }
  metadata["annotations"][kLabelKeysAnnotation] = fmt::to_string(fmt::join(keys, ","));
  const Json endpoint = {{"port", "metrics"},
                         {"relabelings",
                          {Relabeling(model::kClusterLabel, "quorate_cluster"),
                           Relabeling(model::kMemberLabel, "quorate_member")}}};
  return {{"metadata", metadata},
          {"spec",
           {{"selector", {{"matchLabels", {{model::kClusterLabel, cluster.name}}}}},
            {"podMetricsEndpoints", Json::array({endpoint})}}}};
}

Json PodMonitorPatch(const model::Cluster& cluster, const model::State& state, const Json& seen) {
  Json patch = PodMonitor(cluster, state);
  const std::string keys =
      seen.at("metadata").value("annotations", Json::object()).value(kLabelKeysAnnotation, "");
  for (const absl::string_view key : absl::StrSplit(keys, ',', absl::SkipEmpty())) {
    patch["metadata"]["labels"].emplace(std::string(key), nullptr);
  }
  return patch;
}

}  // namespace quorate::render
