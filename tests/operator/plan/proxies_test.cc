#include "tests/operator/plan/fixture.h"

namespace quorate::plan {
namespace {

class WithProxies : public Cluster3 {
 protected:
  Proxies& proxies() { return world_.kube.proxies; }
};

TEST_F(WithProxies, TheyStartWithTheirSecretCountForReadyAndGoAgain) {
  world_.spec().proxy_replicas = 2;
  world_.Reconcile();
  EXPECT_FALSE(proxies().deployment);
  proxies().has_secret = true;
  world_.Reconcile();
  EXPECT_TRUE(proxies().service && proxies().deployment);
  proxies().ready = 1;
  EXPECT_THAT(world_.ConditionOf("Ready"), Is("False", "ProxiesNotReady", "1 of 2"));
  proxies().ready = 2;
  EXPECT_EQ(world_.ConditionOf("Ready").status, "True");

  world_.spec().proxy_replicas = 0;
  ASSERT_TRUE(world_.Settle());
  EXPECT_FALSE(proxies().service || proxies().deployment);
}

TEST_F(WithProxies, ThoseThatCannotBeMadeBlockNoRepair) {
  world_.spec().proxy_replicas = 1;
  proxies().has_secret = true;
  world_.refused.insert("write the proxies' Deployment");
  world_.SetPower("node3", false);
  world_.Run(2 * kUnreachableFor);
  EXPECT_THAT(world_.VoterNames(), ElementsAre("demo-1", "demo-2", "demo-4"));
  EXPECT_EQ(world_.ConditionOf("Ready").status, "False");
}

}  // namespace
}  // namespace quorate::plan
