// A standby's users are its source's, and a promotion must lock none of them out.
#include <gmock/gmock.h>

#include "tests/operator/access/fake_cluster.h"

namespace quorate::access {
namespace {

class StandbyUsers : public testing::Test {
 protected:
  void SetUp() override {
    fake_.Declare("app");
    ASSERT_TRUE(fake_.Settle());
    fake_.spec().follow = Follow{.endpoints = {"https://old:2379"}, .secret = "old-root"};
    fake_.follow = {.configured = true, .standby = true, .proven_revision = 1};
    ASSERT_TRUE(fake_.Settle());
  }

  std::string RefusalOfPromotion() {
    fake_.CreateOperation(RequestType::kPromote);
    fake_.kube.observed.requests.back().cluster_id = fake_.kube.observed.state->cluster_id;
    return std::get<SaveState>(fake_.Next()).state.requests.back().message;
  }

  FakeCluster fake_;
};

TEST_F(StandbyUsers, NoneIsChangedAndThoseWithoutResourcesSurviveThePromotion) {
  fake_.Declare("new");
  fake_.kube.observed.security.users.erase("app");
  ASSERT_TRUE(fake_.Settle());
  EXPECT_FALSE(fake_.accounts.users.contains("new"));
  fake_.follow = {.configured = true, .generation = 2};
  ASSERT_TRUE(fake_.Settle());
  EXPECT_TRUE(fake_.accounts.users.contains("new"));
  EXPECT_TRUE(fake_.accounts.users.contains("app"));
}

TEST_F(StandbyUsers, RootsSecretGetsTheSourcesPassword) {
  fake_.passwords[kRoot] = "theirs";
  fake_.supplied["old-root"] = SecretData{{"password", "theirs\r\n"}};
  ASSERT_TRUE(fake_.Settle());
  EXPECT_EQ(fake_.kube.secrets.at("demo-root").at("password"), "theirs");
  EXPECT_EQ(RefusalOfPromotion(), "");
}

TEST_F(StandbyUsers, APromotionThatWouldChangeRootsPasswordIsRefused) {
  fake_.passwords[kRoot] = "theirs";
  fake_.supplied["old-root"] = SecretData{{"username", "admin"}, {"password", "theirs"}};
  ASSERT_TRUE(fake_.Settle());
  EXPECT_THAT(RefusalOfPromotion(), testing::HasSubstr("rootPasswordSecretRef"));
}

TEST_F(StandbyUsers, APromotionThatWouldChangeAUsersPasswordIsRefused) {
  fake_.passwords["app"] = "theirs";
  EXPECT_THAT(RefusalOfPromotion(), testing::HasSubstr("the user app"));
}

TEST_F(StandbyUsers, APromotionThatWouldSwitchAuthIsRefused) {
  fake_.accounts.auth = false;
  EXPECT_THAT(RefusalOfPromotion(), testing::HasSubstr("spec.auth.enabled"));
}

}  // namespace
}  // namespace quorate::access
