#include "operator/observe/nodes.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>

#include "operator/model/names.h"
#include "operator/resources/fields.h"

namespace quorate::observe {
namespace {

using namespace resources;

// The taints of Karpenter 1.0, of earlier Karpenter versions, and of the cluster autoscaler.
constexpr std::string_view kDrainTaints[] = {"karpenter.sh/disrupted", "karpenter.sh/disruption",
                                             "ToBeDeletedByClusterAutoscaler"};

bool Tolerates(const Json& toleration, const Json& taint) {
  for (const char* field : {"/key", "/effect"}) {
    const std::string only = TextAt(toleration, field);
    if (!only.empty() && only != TextAt(taint, field)) return false;
  }
  return TextAt(toleration, "/operator") == "Exists" ||
         TextAt(toleration, "/value") == TextAt(taint, "/value");
}

// The keys of the taints that keep the pods away.
std::set<std::string, std::less<>> BlockingTaints(const Json& node, const Json& pod_template) {
  Json taints = At(node, "/spec/taints");
  // Kubernetes adds the taint a moment after a cordon. By then a drain has already begun to evict.
  if (At(node, "/spec/unschedulable") == true) {
    taints.push_back({{"key", model::kCordonTaint}, {"effect", "NoSchedule"}});
  }
  std::set<std::string, std::less<>> keys;
  const Json& tolerations = At(pod_template, "/tolerations");
  for (const Json& taint : taints) {
    const auto tolerates = [&](const Json& toleration) { return Tolerates(toleration, taint); };
    if (TextAt(taint, "/effect") == "PreferNoSchedule") continue;
    if (std::none_of(tolerations.begin(), tolerations.end(), tolerates))
      keys.insert(TextAt(taint, "/key"));
  }
  return keys;
}

// Evaluates one requirement of a node selector term against a node's labels or fields.
bool Matches(const Json& attributes, const Json& requirement) {
  const std::string key = TextAt(requirement, "/key");
  const std::string test = TextAt(requirement, "/operator");
  if (!attributes.contains(key)) return test == "NotIn" || test == "DoesNotExist";
  const Json& values = At(requirement, "/values");
  if (test == "In" || test == "NotIn") {
    return (std::find(values.begin(), values.end(), attributes[key]) != values.end()) ==
           (test == "In");
  }
  if (test != "Gt" && test != "Lt") return test == "Exists";
  int64_t value = 0;
  int64_t bound = 0;
  return absl::SimpleAtoi(attributes[key].get<std::string>(), &value) &&
         absl::SimpleAtoi(TextAt(requirement, "/values/0"), &bound) &&
         (test == "Gt" ? value > bound : value < bound);
}

bool MatchesAll(const Json& attributes, const Json& requirements) {
  return std::all_of(requirements.begin(), requirements.end(),
                     [&](const Json& requirement) { return Matches(attributes, requirement); });
}

bool IsSelected(const Json& node, const Json& pod_template) {
  const Json& labels = At(node, "/metadata/labels");
  for (const auto& [key, value] : At(pod_template, "/nodeSelector").items()) {
    if (!labels.contains(key) || labels[key] != value) return false;
  }
  const Json& terms =
      At(pod_template,
         "/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms");
  const Json fields = {{"metadata.name", kube::KeyOf(node).name}};
  return terms.empty() || std::any_of(terms.begin(), terms.end(), [&](const Json& term) {
           return MatchesAll(labels, At(term, "/matchExpressions")) &&
                  MatchesAll(fields, At(term, "/matchFields"));
         });
}

}  // namespace

model::Node ReadNode(const Json& json, const Json& pod_template) {
  model::Node node{.zone = Label(json, model::kZoneLabel), .ready = IsTrue(json, "Ready")};
  for (const Json& taint : At(json, "/spec/taints")) {
    if (TextAt(taint, "/key") == "node.kubernetes.io/out-of-service") node.out_of_service = true;
  }
  const auto blocking = BlockingTaints(json, pod_template);
  if (blocking.contains(model::kCordonTaint)) node.drain = "is cordoned";
  for (const std::string_view taint : kDrainTaints) {
    if (blocking.contains(taint)) node.drain = fmt::format("has the taint {}", taint);
  }
  return node;
}

bool IsSchedulable(const Json& node, const Json& pod_template) {
  return IsTrue(node, "Ready") && BlockingTaints(node, pod_template).empty() &&
         IsSelected(node, pod_template);
}

}  // namespace quorate::observe
