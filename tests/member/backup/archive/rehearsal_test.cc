#include "member/backup/restore/verifier.h"
#include "tests/member/backup/archive/archived_cluster.h"

namespace quorate::archive {
namespace {

class RehearsalTest : public testing::Test, public ArchivedCluster {
 protected:
  void SetUp() override {
    Boot();
    Put("first");
    ASSERT_TRUE(CatchesUp());
  }

  restore::Rehearsal OfThePresent() {
    const Point head = store().backlog().mark().head();
    return {Own(), head, restore::HashData(store().View(), head.revision()).value()};
  }

  absl::Status Rehearse(const restore::Rehearsal& rehearsal) {
    engine::MemoryContent content;
    return rehearsal.Run({bucket, secret}, *engine::MakeMemoryEngine(content), IgnoreProgress);
  }
};

TEST_F(RehearsalTest, MatchesAtItsPointWhateverCameLater) {
  Put("first", "again");
  Do("lease_grant { ID: 7 TTL: 600 }");
  Do(fmt::format("compact {{ revision: {} }}", Put("second")));
  const restore::Rehearsal rehearsal = OfThePresent();
  Do("user_add { name: 'later' }");
  Put("later");
  ASSERT_TRUE(CatchesUp());
  EXPECT_OK(Rehearse(rehearsal));
}

TEST_F(RehearsalTest, NamesTheKindOfDataThatDiffers) {
  for (const auto& [change, kind] : {std::pair("put { key: 'first' value: 'w' }", "keys"),
                                     std::pair("delete_range { key: 'first' }", "keys"),
                                     std::pair("lease_grant { ID: 7 TTL: 600 }", "leases"),
                                     std::pair("role_add { name: 'r' }", "users or roles")}) {
    restore::Rehearsal rehearsal = OfThePresent();
    Do(change);
    ASSERT_TRUE(CatchesUp());
    rehearsal.hashes = OfThePresent().hashes;
    EXPECT_THAT(Rehearse(rehearsal),
                Fails(absl::StatusCode::kDataLoss, fmt::format("the {} that were restored", kind)));
  }
}

TEST_F(RehearsalTest, AnOlderPointDoesNotPassForIt) {
  Do("lease_grant { ID: 7 TTL: 600 }");
  Do("lease_revoke { ID: 7 }");
  EXPECT_THAT(Rehearse(OfThePresent()), Fails(absl::StatusCode::kDataLoss, "ends at revision 2"));
}

TEST(Verification, IsDueOnItsScheduleAfterAFailureAndIfTheClockWentBack) {
  const Schedule daily = *Schedule::Parse("@every 24h");
  const WallTime ended(1000h);
  admin::v1::Verification last;
  EXPECT_TRUE(restore::IsVerificationDue(last, daily, ended));
  last.set_time_ms(UnixMilliseconds(ended));
  EXPECT_FALSE(restore::IsVerificationDue(last, daily, ended + 23h));
  EXPECT_TRUE(restore::IsVerificationDue(last, daily, ended + 24h));
  EXPECT_TRUE(restore::IsVerificationDue(last, daily, ended - 1h));
  last.set_error("damaged");
  EXPECT_FALSE(restore::IsVerificationDue(last, daily, ended + 59min));
  EXPECT_TRUE(restore::IsVerificationDue(last, daily, ended + 1h));
}

}  // namespace
}  // namespace quorate::archive
