#include "operator/plan/access/quotas.h"

#include "tests/operator/access/fake_cluster.h"

namespace quorate::access {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class Quotas : public testing::Test {
 protected:
  std::string ReasonOf(const std::string& name) const {
    return plan::QuotaReady(fake_.Observe(fake_.kube).observed, name).reason;
  }

  const QuotaSubject orders_{/*is_user=*/false, "/orders/"};
  const QuotaSubject app_{/*is_user=*/true, "app"};
  FakeCluster fake_{1};
  std::map<std::string, DeclaredQuota>& declared_ = fake_.kube.observed.security.quotas;
};

TEST_F(Quotas, AreSetRestoredAndDeletedWithTheirResource) {
  declared_["orders"] = {orders_, 100};
  ASSERT_TRUE(fake_.Settle());
  EXPECT_EQ(ReasonOf("orders"), "AsDeclared");

  fake_.accounts.quotas[orders_] = {500, /*managed=*/false};
  ASSERT_TRUE(fake_.Settle());
  EXPECT_THAT(fake_.accounts.quotas, ElementsAre(Pair(orders_, ActualQuota{100, true})));

  declared_.clear();
  ASSERT_TRUE(fake_.Settle());
  EXPECT_THAT(fake_.accounts.quotas, IsEmpty());
}

TEST_F(Quotas, OneThatCameWithTheDataStaysUntilItHasHadAResource) {
  fake_.accounts.quotas[orders_] = {500, /*managed=*/true};
  fake_.kube.observed.state->inherits_accounts = true;
  fake_.Run(std::chrono::minutes(1));
  EXPECT_EQ(fake_.accounts.quotas.size(), 1);
  EXPECT_THAT(fake_.kube.observed.state->undeclared_accounts,
              ElementsAre("quota/prefix/" + orders_.name));

  declared_["orders"] = {orders_, 100};
  ASSERT_TRUE(fake_.Settle());
  declared_.clear();
  ASSERT_TRUE(fake_.Settle());
  EXPECT_THAT(fake_.accounts.quotas, IsEmpty());
}

TEST_F(Quotas, OneThatWasSetByHandStays) {
  fake_.accounts.quotas[orders_] = {500, /*managed=*/false};
  ASSERT_TRUE(fake_.Settle());
  EXPECT_THAT(fake_.accounts.quotas, ElementsAre(Pair(orders_, ActualQuota{500, false})));
}

TEST_F(Quotas, OfTwoForOnePrefixTheLowerCounts) {
  declared_["loose"] = {orders_, 200};
  declared_["tight"] = {orders_, 100};
  ASSERT_TRUE(fake_.Settle());
  EXPECT_EQ(fake_.accounts.quotas.at(orders_).limit, 100);
  EXPECT_EQ(ReasonOf("loose"), "Duplicate");
  EXPECT_EQ(ReasonOf("tight"), "AsDeclared");
}

TEST_F(Quotas, ARateWaitsForItsUser) {
  declared_["rate"] = {app_, 10};
  ASSERT_TRUE(fake_.Settle());
  EXPECT_EQ(ReasonOf("rate"), "UserMissing");

  fake_.Declare("app", {});
  ASSERT_TRUE(fake_.Settle());
  EXPECT_EQ(ReasonOf("rate"), "AsDeclared");
}

}  // namespace
}  // namespace quorate::access
