#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "operator/render/objects.h"
#include "operator/render/pod.h"

namespace quorate::render {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::Not;

class Render : public testing::Test {
 protected:
  Json MemberPod() const { return Pod(cluster_, state_, start_); }
  Json Container() const { return MemberPod()["spec"]["containers"][0]; }
  std::vector<std::string> Flags() const { return Container()["args"]; }

  model::Cluster cluster_{.ns = "shop", .name = "demo", .uid = "uid"};
  model::State state_{.cluster_id = ClusterId{0xabc}, .image = "quorate:1", .domain = "lab.test"};
  model::StartPod start_{.member = {"demo-4", MemberId{0xdef}, /*slot=*/2}};
};

TEST_F(Render, TheQuotaIsTwoFifthsOfTheVolumeHoweverItsSizeIsWritten) {
  for (const auto& [size, quota] :
       {std::pair("10Gi", "4294967296"), std::pair("1.5G", "600000000"),
        std::pair("+2e9", "800000000"), std::pair("1E", "400000000000000000"),
        std::pair("200000000", "80000000")}) {
    cluster_.spec.storage_size = size;
    EXPECT_THAT(Flags(), Contains(std::string("--quota-backend-bytes=") + quota)) << size;
  }
}

TEST_F(Render, ASmallVolumeKeepsMoreOfItselfForTheLogAndTheFileSystem) {
  cluster_.spec.storage_size = "64Mi";
  EXPECT_THAT(Flags(), Contains("--quota-backend-bytes=18874368"));
}

TEST_F(Render, TheQuotaFollowsAVolumeThatHasNotGrownYet) {
  start_.volume_bytes = 1'000'000'000;
  EXPECT_THAT(Flags(), Contains("--quota-backend-bytes=400000000"));
}

TEST_F(Render, TheAutoscalerMayEvictAMemberUnlessTheTemplateOrARecoveryForbidsIt) {
  constexpr char kKey[] = "cluster-autoscaler.kubernetes.io/safe-to-evict";
  EXPECT_EQ(MemberPod()["metadata"]["annotations"][kKey], "true");
  start_.retired = true;
  EXPECT_FALSE(MemberPod()["metadata"]["annotations"].contains(kKey));
  start_.retired = false;
  cluster_.spec.pod_template = Json{{"annotations", {{kKey, "false"}}}}.dump();
  EXPECT_EQ(MemberPod()["metadata"]["annotations"][kKey], "false");
}

TEST_F(Render, AJoiningMemberAvoidsCrowdedNodesAndZonesUnderAnySpread) {
  start_.placement = {.reserved_nodes = {"node1"}, .avoided_zones = {"a", "b"}};
  const Json pod = MemberPod();
  EXPECT_EQ(
      pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"],
      Json::parse(R"({"nodeSelectorTerms": [{
      "matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["node1"]}],
      "matchExpressions": [
          {"key": "topology.kubernetes.io/zone", "operator": "NotIn", "values": ["a", "b"]}]}]})"));
  EXPECT_EQ(pod["metadata"]["annotations"]["quorate.io/avoided-zones"], "a,b");
}

TEST_F(Render, MemberSettingsBecomeFlags) {
  EXPECT_THAT(Flags(), Contains("--auto-compaction-retention=3600s"));
  cluster_.spec.auto_compaction = {};
  cluster_.spec.config = {2000, 9, std::chrono::seconds(2), std::chrono::milliseconds(50), "warn"};
  EXPECT_THAT(Flags(), IsSupersetOf({"--auto-compaction-retention=0s", "--max-request-bytes=2000",
                                     "--max-txn-ops=9", "--election-timeout=2000",
                                     "--heartbeat-interval=50", "--log-level=warn"}));
}

TEST_F(Render, EachDestinationIsCombinedWithEachNodeSelectorTerm) {
  cluster_.spec.pod_template = R"({"affinity": {"nodeAffinity":
      {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
          {"matchExpressions": ["first"]}, {"matchExpressions": ["second"]}]}}}})";
  start_.placement.only_nodes = {"a", "b"};
  const Json terms = MemberPod()["spec"]["affinity"]["nodeAffinity"].front()["nodeSelectorTerms"];
  ASSERT_EQ(terms.size(), 4);
  EXPECT_EQ(terms[2], Json::parse(R"({"matchExpressions": ["second"], "matchFields":
      [{"key": "metadata.name", "operator": "In", "values": ["a"]}]})"));
}

TEST_F(Render, AMemberWaitsForTheOperatorAndUsesTheClustersDomain) {
  EXPECT_THAT(Flags(),
              IsSupersetOf({"--await-bootstrap", "--client-cert-optional", "--auth-token-ttl=300",
                            "--initial-advertise-peer-urls="
                            "https://demo-4.demo-peers.shop.svc.lab.test:2380"}));
  EXPECT_THAT(Flags(), Not(Contains(HasSubstr("--initial-cluster"))));
  EXPECT_EQ(Container()["image"], "quorate:1");
}

TEST_F(Render, PeersUseTlsEvenIfClientsDoNot) {
  cluster_.spec.tls = false;
  EXPECT_THAT(Flags(),
              IsSupersetOf({"--listen-client-urls=http://0.0.0.0:2379",
                            "--listen-peer-urls=https://0.0.0.0:2380", "--peer-client-cert-auth"}));
  EXPECT_THAT(Flags(), Not(Contains(HasSubstr("--cert-file"))));
}

TEST_F(Render, LivenessDoesNotDependOnQuorumAndStoppingRunsNoHook) {
  EXPECT_EQ(Container()["livenessProbe"]["httpGet"]["path"], "/livez");
  EXPECT_EQ(Container()["readinessProbe"]["httpGet"]["path"], "/readyz");
  EXPECT_FALSE(Container().contains("lifecycle"));
}

TEST_F(Render, ADefaultRequestNeverExceedsALimit) {
  cluster_.spec.resources = R"({"limits": {"memory": "64Mi"}})";
  EXPECT_EQ(Container()["resources"],
            Json::parse(R"({"limits": {"memory": "64Mi"}, "requests": {"cpu": "100m"}})"));
  cluster_.spec.resources = R"({"requests": {"cpu": 2}})";
  EXPECT_EQ(Container()["resources"],
            Json::parse(R"({"requests": {"cpu": 2, "memory": "512Mi"}})"));
}

TEST_F(Render, WithoutALimitAMemberIsSizedForItsRequest) {
  for (const auto& [resources, bytes] : {std::pair("{}", "536870912"),
                                         {R"({"requests": {"memory": "48Mi"}})", "536870912"},
                                         {R"({"requests": {"memory": "2Gi"}})", "2147483648"},
                                         {R"({"requests": {"memory": 900000000}})", "900000000"}}) {
    cluster_.spec.resources = resources;
    const Json variable = {{"name", "QUORATE_MEMORY_TARGET_BYTES"}, {"value", bytes}};
    EXPECT_EQ(Container()["env"], Json::array({variable})) << resources;
  }
  cluster_.spec.resources = R"({"requests": {"memory": "512Mi"}, "limits": {"memory": "2Gi"}})";
  EXPECT_FALSE(Container().contains("env"));
}

TEST_F(Render, TheTemplateStaysTextAndCannotOverrideOurLabels) {
  const std::string text = "\"}], $(HOME) {{ .x }}\n\\";
  cluster_.spec.pod_template = Json{
      {"labels",
       {{"team", "a"},
        {"quorate.io/role", "voter"},
        {"quorate.io/cluster", "other"},
        {"app.kubernetes.io/managed-by", "me"}}},
      {"annotations", {{"note", text}}},
      {"hostNetwork", true}}.dump();
  const Json pod = MemberPod();
  const Json& labels = pod["metadata"]["labels"];
  EXPECT_EQ(pod["metadata"]["annotations"]["note"], text);
  EXPECT_EQ(labels["team"], "a");
  EXPECT_EQ(labels["quorate.io/cluster"], "demo");
  EXPECT_EQ(labels["app.kubernetes.io/managed-by"], "quorate-operator");
  EXPECT_FALSE(labels.contains("quorate.io/role"));
  EXPECT_FALSE(pod["spec"].contains("hostNetwork"));
}

TEST_F(Render, TheTemplatesSecurityContextAndAffinityAreAddedToOurs) {
  cluster_.spec.spread = model::Spread::kRequired;
  cluster_.spec.pod_template =
      R"({"securityContext": {"fsGroup": 7}, "affinity": {"podAntiAffinity":
      {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "rack"}]}}})";
  const Json spec = MemberPod()["spec"];
  EXPECT_EQ(spec["securityContext"]["fsGroup"], 7);
  EXPECT_EQ(spec["securityContext"]["runAsNonRoot"], true);
  const Json& terms =
      spec["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
  ASSERT_EQ(terms.size(), 2);
  EXPECT_EQ(terms[0]["topologyKey"], "rack");
  EXPECT_EQ(terms[1]["labelSelector"]["matchExpressions"][0],
            Json::parse(R"({"key": "quorate.io/slot", "operator": "NotIn", "values": ["2"]})"));
}

TEST_F(Render, OnlyRequiredSpreadCanKeepAPodFromBeingScheduled) {
  start_.placement.over_zones = true;
  EXPECT_THAT(MemberPod().dump(), Not(testing::ContainsRegex("requiredDuring|DoNotSchedule")));
  cluster_.spec.spread = model::Spread::kRequired;
  EXPECT_TRUE(MemberPod()["spec"].contains("topologySpreadConstraints"));
  start_.placement.over_zones = false;
  EXPECT_FALSE(MemberPod()["spec"].contains("topologySpreadConstraints"));
}

TEST_F(Render, ReservedNodesAreExcludedFromEachNodeSelectorTerm) {
  cluster_.spec.spread = model::Spread::kRequired;
  cluster_.spec.pod_template = R"({"affinity": {"nodeAffinity":
      {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [{}, {}]}}}})";
  start_.placement.reserved_nodes = {"a", "b"};
  const Json terms = MemberPod()["spec"]["affinity"]["nodeAffinity"].front()["nodeSelectorTerms"];
  ASSERT_EQ(terms.size(), 2);
  for (const Json& term : terms) EXPECT_EQ(term["matchFields"][1]["values"], Json::array({"b"}));
}

TEST_F(Render, NoRuleOfOursKeepsAPodFromItsLocalVolume) {
  cluster_.spec.spread = model::Spread::kRequired;
  EXPECT_THAT(MemberPod().dump(),
              HasSubstr(R"({"key":"quorate.io/pinned","operator":"DoesNotExist"})"));
  start_.placement.pinned = true;
  EXPECT_FALSE(MemberPod()["spec"].contains("affinity"));
  EXPECT_TRUE(MemberPod()["metadata"]["labels"].contains("quorate.io/pinned"));
}

TEST_F(Render, WhatHoldsDataHasNoOwnerAndTheRestHasOne) {
  for (const Json& kept : {StateConfigMap(cluster_, state_), Pvc(cluster_, state_, start_.member),
                           Secret(cluster_, state_, "demo-root", {})}) {
    EXPECT_FALSE(kept["metadata"].contains("ownerReferences"));
    EXPECT_FALSE(kept["metadata"]["labels"].contains("app.kubernetes.io/instance"));
  }
  for (const Json& owned : {MemberPod(), ClientService(cluster_, state_),
                            PeerService(cluster_, state_), DisruptionBudget(cluster_, state_, 2)}) {
    EXPECT_EQ(owned["metadata"]["ownerReferences"][0]["uid"], "uid");
  }
}

TEST_F(Render, TheServiceAndThePdbSelectOnlyVotersOfThisClusterId) {
  const Json voters = {{"quorate.io/cluster", "demo"},
                       {"quorate.io/cluster-id", "abc"},
                       {"quorate.io/role", "voter"}};
  EXPECT_EQ(ClientService(cluster_, state_)["spec"]["selector"], voters);
  EXPECT_EQ(DisruptionBudget(cluster_, state_, 2)["spec"],
            (Json{{"minAvailable", 2}, {"selector", {{"matchLabels", voters}}}}));
  EXPECT_EQ(PeerService(cluster_, state_)["spec"]["publishNotReadyAddresses"], true);
}

TEST_F(Render, ASecretHoldsAnyBytes) {
  const SecretData data = {{"empty", ""}, {"binary", std::string("\0\xff\n", 3)}};
  EXPECT_EQ(ReadSecret(Secret(cluster_, state_, "name", data)), data);
}

TEST_F(Render, WhatOthersAddIsNoDifferenceExceptInASelector) {
  const Json wanted = ClientService(cluster_, state_);
  Json actual = wanted;
  actual["metadata"]["annotations"]["theirs"] = "x";
  actual["spec"]["ports"][0]["nodePort"] = 30000;
  actual["spec"]["ports"].push_back({{"port", 1}});
  EXPECT_TRUE(Satisfies(actual, wanted));
  for (const char* field : {"/spec/selector/extra", "/spec/ports/0/targetPort", "/spec/ports",
                            "/metadata/ownerReferences/0/uid"}) {
    Json changed = actual;
    changed[Json::json_pointer(field)] = "other";
    EXPECT_FALSE(Satisfies(changed, wanted)) << field;
  }
}

}  // namespace
}  // namespace quorate::render
