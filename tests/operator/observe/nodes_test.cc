#include "operator/observe/nodes.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

namespace quorate::observe {
namespace {

kube::Json ReadyNode(const char* spec) {
  kube::Json node = kube::Json::parse(R"({
      "metadata": {"name": "a", "labels": {"disk": "fast", "cores": "8"}},
      "status": {"conditions": [{"type": "Ready", "status": "True"}]}})");
  node["spec"] = kube::Json::parse(spec);
  return node;
}

std::string DrainOf(const char* spec, const char* pod_template = "{}") {
  return ReadNode(ReadyNode(spec), kube::Json::parse(pod_template)).drain;
}

TEST(Node, IsDrainedByACordonOrAnAutoscalersTaint) {
  EXPECT_EQ(DrainOf(R"({"unschedulable": true})"), "is cordoned");
  EXPECT_EQ(DrainOf(R"({"taints": [{"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}]})"),
            "has the taint karpenter.sh/disrupted");
  EXPECT_EQ(DrainOf(R"({"taints": [{"key": "ToBeDeletedByClusterAutoscaler", "value": "17",
                                    "effect": "NoSchedule"}]})"),
            "has the taint ToBeDeletedByClusterAutoscaler");
  EXPECT_EQ(DrainOf(R"({"taints": [{"key": "dedicated", "effect": "NoSchedule"}]})"), "");
  EXPECT_EQ(DrainOf(R"({"unschedulable": true})", R"({"tolerations": [{"operator": "Exists"}]})"),
            "");
}

TEST(Node, IsOpenOnlyIfItsTaintsAreTolerated) {
  const kube::Json node = ReadyNode(R"({"taints": [
      {"key": "pool", "value": "db", "effect": "NoSchedule"},
      {"key": "spot", "effect": "PreferNoSchedule"}]})");
  for (const auto& [toleration, open] :
       {std::pair(R"({"key": "pool", "value": "db"})", true),
        std::pair(R"({"key": "pool", "operator": "Exists", "effect": "NoSchedule"})", true),
        std::pair(R"({"key": "pool", "value": "web"})", false),
        std::pair(R"({"key": "other", "operator": "Exists"})", false),
        std::pair(R"({"operator": "Exists", "effect": "NoExecute"})", false)}) {
    kube::Json pod_template;
    pod_template["tolerations"].push_back(kube::Json::parse(toleration));
    EXPECT_EQ(IsSchedulable(node, pod_template), open) << toleration;
  }
}

TEST(Node, IsOpenOnlyIfTheTemplateSelectsIt) {
  const kube::Json node = ReadyNode("{}");
  EXPECT_TRUE(IsSchedulable(node, kube::Json::parse(R"({"nodeSelector": {"disk": "fast"}})")));
  EXPECT_FALSE(IsSchedulable(node, kube::Json::parse(R"({"nodeSelector": {"disk": "slow"}})")));
  for (const auto& [requirement, open] :
       {std::pair(R"({"key": "disk", "operator": "In", "values": ["slow", "fast"]})", true),
        std::pair(R"({"key": "disk", "operator": "NotIn", "values": ["fast"]})", false),
        std::pair(R"({"key": "rack", "operator": "NotIn", "values": ["1"]})", true),
        std::pair(R"({"key": "rack", "operator": "Exists"})", false),
        std::pair(R"({"key": "disk", "operator": "DoesNotExist"})", false),
        std::pair(R"({"key": "cores", "operator": "Gt", "values": ["4"]})", true),
        std::pair(R"({"key": "cores", "operator": "Lt", "values": ["8"]})", false)}) {
    kube::Json pod_template;
    pod_template["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
                ["nodeSelectorTerms"][0]["matchExpressions"][0] = kube::Json::parse(requirement);
    EXPECT_EQ(IsSchedulable(node, pod_template), open) << requirement;
  }
}

}  // namespace
}  // namespace quorate::observe
