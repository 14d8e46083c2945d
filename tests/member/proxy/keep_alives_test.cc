#include "member/proxy/keep_alives.h"

#include <gmock/gmock.h>

#include "tests/member/proxy/model.h"

namespace quorate::proxy {
namespace {

class KeepAlivesTest : public testing::Test {
 protected:
  // The model's TTL is the number of the renewal. An error is noted as minus its code.
  void Renew(int64_t lease) {
    renewer_->Renew(lease, [this](const auto& response) {
      responses_.push_back(response.ok() ? response->ttl() : -response.status().raw_code());
    });
  }
  void Wait() { time_.RunFor(std::chrono::seconds(2)); }

  FakeTime time_;
  machines::SeededRandom dice_{1};
  ModelCluster cluster_{time_, dice_};
  KeepAlives keep_alives_{time_, cluster_};
  std::shared_ptr<Renewer> renewer_ = keep_alives_.For({"token"});
  std::vector<int64_t> responses_;
};

TEST_F(KeepAlivesTest, OnlyCallersWithOneIdentityShareAStream) {
  EXPECT_EQ(keep_alives_.For({"token"}), renewer_);
  EXPECT_NE(keep_alives_.For({"other"}), renewer_);
  EXPECT_EQ(keep_alives_.size(), 1);
}

TEST_F(KeepAlivesTest, SharesARequestOnlyAmongCallersWhoArrivedBeforeItWasSent) {
  for (int i = 0; i < 3; ++i) Renew(7);
  time_.RunFor(std::chrono::microseconds(1));
  for (int i = 0; i < 2; ++i) Renew(7);
  Wait();
  EXPECT_THAT(responses_, testing::ElementsAre(1, 1, 1, 2, 2));
}

TEST_F(KeepAlivesTest, AForbiddenLeaseFailsAlone) {
  cluster_.forbidden_leases = {2};
  for (const int64_t lease : {1, 2, 3}) Renew(lease);
  Wait();
  EXPECT_THAT(responses_, testing::ElementsAre(1, -7, 3));
}

TEST_F(KeepAlivesTest, ARenewalIsRetriedWhenItsMemberDies) {
  Renew(1);
  time_.RunFor(std::chrono::microseconds(1));
  cluster_.KillMember(std::chrono::seconds(1));
  Wait();
  EXPECT_THAT(responses_, testing::ElementsAre(1));
}

}  // namespace
}  // namespace quorate::proxy
