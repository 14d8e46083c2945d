// What a store that starts from an image does about records that it has not read. model_test.cc
// checks that such a store is right.
#include "member/store/index_image.h"

#include "member/store/tables.h"
#include "tests/member/store/store_fixture.h"

namespace quorate::store {
namespace {

class StoreImageTest : public StoreFixture {
 protected:
  // Revisions 2 and 3 are in the image, and 4 comes after it.
  void SetUp() override {
    ASSERT_OK(Apply("put { key: 'a' value: 'one' }"));
    ASSERT_OK(Apply("put { key: 'b' value: 'two' }"));
    ASSERT_OK(store_->Commit());
    const auto load = engine_->BeginBulkLoad().value();
    for (ImageWriter writer(3, /*changes_per_page=*/1); !writer.done();) {
      const ImageWriter::Page page = writer.Next(store_->history());
      ASSERT_OK(load->Add(page.key, page.value));
      last_page_ = page.key;
    }
    ASSERT_OK(load->Finish());
    store_->UseImage(3);
    ASSERT_OK(Apply("put { key: 'c' value: 'three' }"));
    ASSERT_OK(store_->Commit());
  }

  void ChangeValue(Revision revision) {
    mvccpb::KeyValue record;
    std::string bytes;
    ASSERT_OK(engine_->Get(HistoryKey({revision}), bytes));
    ASSERT_OK(Parse(bytes, record));
    record.mutable_value()->front() ^= 1;
    ASSERT_OK(engine_->Write({{HistoryKey({revision}), record.SerializeAsString()}}));
  }

  absl::Status ReopenAndAudit() {
    QUORATE_ASSIGN_OR_RETURN(store_, Store::Open(*engine_));
    for (store_->BeginAudit(); store_->history().audit();) {
      QUORATE_RETURN_IF_ERROR(store_->ContinueAudit(
          ReadAuditRun(*engine_, store_->history().audit()->next(), 1).value()));
    }
    return absl::OkStatus();
  }

  static auto Damaged(const std::string& text) { return Fails(absl::StatusCode::kDataLoss, text); }

  std::string last_page_;
};

TEST_F(StoreImageTest, TheAuditFindsAValueThatChanged) {
  ASSERT_OK(ReopenAndAudit());
  ChangeValue(3);
  ASSERT_OK(Store::Open(*engine_));
  EXPECT_THAT(ReopenAndAudit(), Damaged("revision 3 is not what was written"));
}

TEST_F(StoreImageTest, TheAuditFindsAMissingRecord) {
  ASSERT_OK(engine_->Write({{HistoryKey({2}), std::nullopt}}));
  EXPECT_THAT(ReopenAndAudit(), Damaged("lacks the record of a live key"));
}

TEST_F(StoreImageTest, AStartFindsAChangeAfterTheImage) {
  ChangeValue(4);
  EXPECT_THAT(Store::Open(*engine_), Damaged("not those that were last written"));
}

TEST_F(StoreImageTest, PartOfAnImageIsDamageThatAnExportGetsPast) {
  ASSERT_OK(engine_->Write({{last_page_, std::nullopt}}));
  EXPECT_THAT(Store::Open(*engine_), Damaged("malformed image"));
  EXPECT_EQ(Store::Open(*engine_, kFormat, Store::Reading::kEverything).value()->history().digest(),
            store_->history().digest());
}

TEST_F(StoreImageTest, AStateThatCameWithoutItsImageIsReadWhole) {
  const uint64_t digest = store_->history().digest();
  ASSERT_OK(engine_->DropBulkExcept(""));
  ASSERT_OK(ReopenAndAudit());
  EXPECT_EQ(store_->image(), std::nullopt);
  EXPECT_EQ(store_->history().digest(), digest);
}

}  // namespace
}  // namespace quorate::store
