#include "operator/render/proxy.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "operator/render/objects.h"

namespace quorate::render {
namespace {

class RenderProxies : public testing::Test {
 protected:
  Json Deployment() const { return ProxyDeployment(cluster_, state_, "https://demo:2379"); }

  model::Cluster cluster_{.ns = "shop", .name = "demo", .uid = "uid"};
  model::State state_{.cluster_id = ClusterId{0xabc}, .image = "quorate:1", .domain = "lab.test"};
};

TEST_F(RenderProxies, NeitherARecoveryNorAnUntriedImageRestartsThem) {
  const Json before = Deployment()["spec"];
  state_.cluster_id = ClusterId{0xdef};
  cluster_.spec.image = "quorate:2";
  EXPECT_EQ(Deployment()["spec"], before);
}

TEST_F(RenderProxies, OnlyTheirOwnServiceSelectsThem) {
  const Json labels = Deployment()["spec"]["template"]["metadata"]["labels"];
  EXPECT_TRUE(Satisfies(labels, ProxyService(cluster_, state_)["spec"]["selector"]));
  EXPECT_FALSE(Satisfies(labels, ClientService(cluster_, state_)["spec"]["selector"]));
  EXPECT_FALSE(Satisfies(labels, PeerService(cluster_, state_)["spec"]["selector"]));
}

TEST_F(RenderProxies, KubernetesExpandsNothingInTheirArguments) {
  const Json pod = ProxyDeployment(cluster_, state_, "$(HOME)$$")["spec"]["template"];
  const std::vector<std::string> arguments = pod["spec"]["containers"][0]["args"];
  EXPECT_THAT(arguments, testing::Contains("--endpoints=$$(HOME)$$$$"));
}

TEST_F(RenderProxies, APatchRemovesWhatTheSpecNoLongerHas) {
  cluster_.spec.pod_template = R"({"nodeSelector":{"disk":"ssd"},"labels":{"team":"a"}})";
  Json seen = Deployment();
  cluster_.spec.pod_template = "{}";
  EXPECT_NE(seen["metadata"], Deployment()["metadata"]);
  seen.merge_patch(ProxyPatch(seen, Deployment()));
  EXPECT_EQ(seen, Deployment());
}

}  // namespace
}  // namespace quorate::render
