#include "member/common/base/errors.h"
#include "member/requests/kv.h"
#include "member/store/lookup.h"
#include "tests/member/service/three_members.h"
#include "tests/support/matchers.h"

namespace quorate::service {
namespace {

// A list of more keys than one stretch of a walk visits.
class LongListTest : public testing::Test {
 protected:
  static constexpr int kKeysPerTxn = 128;
  static constexpr int kKeys = 2 * store::Lookup::kKeysPerStretch + kKeysPerTxn;

  void SetUp() override {
    for (int first = 0; first < kKeys; first += kKeysPerTxn) {
      etcdserverpb::TxnRequest txn;
      for (int key = first; key < first + kKeysPerTxn; ++key) {
        txn.add_success()->mutable_request_put()->set_key(fmt::format("k{:05}", key));
      }
      requests::Txn(members_.replica(1), {}, std::move(txn),
                    [](const auto& put) { EXPECT_OK(put); });
    }
    members_.Settle();
    members_.replica(1).environment().buffers = budget_;
  }

  void BeginList(const std::string& options = "") {
    list_.reset();
    requests::RangeEncoded(
        members_.replica(1), {},
        FromText<etcdserverpb::RangeRequest>(
            "key: 'k' range_end: 'l' keys_only: true serializable: true " + options),
        [this](absl::StatusOr<etcd::EncodedRange> list) { list_ = std::move(list); });
    EXPECT_FALSE(list_) << "the walk did not let the loop run";
    EXPECT_GT(budget_->used(), 0);
  }

  // The walk waits while there is no memory at all.
  store::Revision CompactDuringTheWalk() {
    const auto quarter = [&] { return MemoryReservation(budget_, budget_->limit() / 4); };
    const MemoryReservation all[] = {quarter(), quarter(), quarter(), quarter()};
    const store::Revision revision =
        members_.Ask(1, requests::Put, "key: 'k99999'").value().header().revision();
    EXPECT_OK(members_.Ask(1, requests::Compact, fmt::format("revision: {}", revision)));
    EXPECT_FALSE(list_);
    return revision;
  }

  etcdserverpb::RangeResponse Result() {
    members_.Settle();
    EXPECT_EQ(budget_->used(), 0);
    etcdserverpb::RangeResponse response;
    EXPECT_TRUE(response.ParseFromString(Joined(std::move(list_.value().value()).Encode())));
    return response;
  }

  ThreeMembers members_;
  const std::shared_ptr<MemoryBudget> budget_ = std::make_shared<MemoryBudget>(4 << 20);
  std::optional<absl::StatusOr<etcd::EncodedRange>> list_;
};

TEST_F(LongListTest, ItStartsAgainAfterACompactionUnlessItNamedItsRevision) {
  BeginList();
  const store::Revision revision = CompactDuringTheWalk();
  const etcdserverpb::RangeResponse response = Result();
  EXPECT_EQ(response.header().revision(), revision);
  EXPECT_EQ(response.kvs_size(), kKeys + 1);

  BeginList(fmt::format("revision: {}", revision));
  CompactDuringTheWalk();
  members_.Settle();
  EXPECT_EQ(list_.value().status(), errors::Compacted());
}

TEST_F(LongListTest, ItGivesUpItsMemoryAndWaitsIfItOutgrowsTheRoom) {
  BeginList();
  // That leaves room for one stretch, but not for two.
  const size_t taken = budget_->limit() / 2 - budget_->used() * 3 / 2;
  MemoryReservation first(budget_, taken / 2);
  MemoryReservation second(budget_, taken / 2);
  members_.Settle();
  EXPECT_FALSE(list_);
  EXPECT_EQ(budget_->used(), first.bytes() + second.bytes());

  first.Set(0);
  second.Set(0);
  EXPECT_EQ(Result().kvs_size(), kKeys);
}

TEST_F(LongListTest, ItIsRefusedOnceItOutgrowsTheLimitOfAResponse) {
  // The encoded keys alone would fit, but not their JSON.
  const_cast<replica::Options&>(members_.replica(1).options()).max_response_bytes = 5 << 20;
  BeginList();
  members_.Settle();
  EXPECT_THAT(list_.value(), Fails(absl::StatusCode::kResourceExhausted, "memory limit"));
  EXPECT_EQ(budget_->used(), 0);
}

}  // namespace
}  // namespace quorate::service
