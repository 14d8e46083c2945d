#include "member/store/lookup.h"

#include "member/common/base/hash.h"
#include "tests/member/store/store_fixture.h"

namespace quorate::store {
namespace {

using etcdserverpb::RangeRequest;

class LookupTest : public StoreFixture {
 protected:
  const History& history() const { return store_->history(); }

  void Put(int key, const std::string& value, int64_t lease = 0) {
    api::Command command;
    command.mutable_put()->set_key(fmt::format("k{:05}", key));
    command.mutable_put()->set_value(value);
    command.mutable_put()->set_lease(lease);
    ASSERT_OK(Apply(std::move(command)));
  }

  // The encoded response, from a walk that is interrupted by `meanwhile`.
  std::string ReadEncoded(const RangeRequest& request, const std::function<void()>& meanwhile) {
    etcd::EncodedRange response;
    Lookup lookup(history(), request, response);
    while (lookup.walking()) {
      meanwhile();
      EXPECT_OK(lookup.Continue(history()));
    }
    const uint64_t announced = lookup.bytes();
    EXPECT_OK(lookup.Finish([&](const IndexedRecord& record, std::string& bytes) {
      reads_.push_back(record.change);
      return history().Read(record, bytes);
    }));
    EXPECT_LE(SizeOf(response.kvs), announced);
    return Joined(std::move(response).Encode());
  }

  std::vector<KeyChange> reads_;
};

TEST_F(LookupTest, ALongWalkGivesTheKeysAsTheyWereAtItsStart) {
  constexpr int kKeys = 2 * Lookup::kKeysPerStretch + 100;
  ASSERT_OK(Apply("lease_grant { ID: 7 TTL: 60 }"));
  for (int key = 0; key < kKeys; ++key) Put(key, "first", key % 3 == 0 ? 7 : 0);

  int next = kKeys;
  for (const char* options : {"", "keys_only: true", "limit: 20000", "keys_only: true limit: 20000",
                              "sort_target: MOD sort_order: DESCEND", "min_mod_revision: 900"}) {
    const auto request = FromText<RangeRequest>(fmt::format("key: 'k' range_end: 'l' {}", options));
    const std::string expected = Range(request).value().SerializeAsString();
    int pauses = 0;
    const std::string got = ReadEncoded(request, [&] {
      ++pauses;
      for (const int key : {--next, 17'000, kKeys + next}) Put(key, "later");
      ASSERT_OK(Apply(fmt::format("delete_range {{ key: 'k{:05}' }}", next - 14'000)));
    });
    EXPECT_GT(pauses, 0) << options;
    EXPECT_TRUE(got == expected) << options;
  }
}

TEST_F(LookupTest, KeysOnlyReadsJustTheKeysThatChangedSince) {
  for (int key = 0; key < 5; ++key) Put(key, "first");
  const auto request =
      FromText<RangeRequest>("key: 'k' range_end: 'l' keys_only: true revision: 6");
  etcdserverpb::RangeResponse expected = Range(request).value();
  for (const int key : {1, 4}) Put(key, "second");
  expected.mutable_header()->set_revision(8);

  EXPECT_EQ(ReadEncoded(request, [] {}), expected.SerializeAsString());
  EXPECT_EQ(reads_.size(), 2);
}

TEST_F(LookupTest, RecordsAreReadInTheOrderOfTheirRevisions) {
  for (const int key : {3, 0, 4, 1, 2}) Put(key, std::string(100'000, 'a' + key));
  etcdserverpb::RangeResponse response;
  ASSERT_TRUE(response.ParseFromString(
      ReadEncoded(FromText<RangeRequest>("key: 'k' range_end: 'l'"), [] {})));

  EXPECT_EQ(reads_.size(), 5);
  EXPECT_TRUE(std::is_sorted(reads_.begin(), reads_.end()));
  std::string firsts;
  for (const mvccpb::KeyValue& record : response.kvs()) firsts += record.value().front();
  EXPECT_EQ(firsts, "abcde");
}

// The key "k" was "old" at revision 2, and is "new" since revision 3.
class AlteredRecordTest : public StoreFixture {
 protected:
  void SetUp() override {
    ASSERT_OK(Apply("put { key: 'k' value: 'old' }"));
    ASSERT_OK(Apply("put { key: 'k' value: 'new' }"));
    ASSERT_OK(store_->Commit());
  }

  // The record stays well-formed, so only the index can tell.
  std::string Alter(Revision revision, const std::string& value) {
    std::string bytes;
    mvccpb::KeyValue record;
    EXPECT_OK(engine_->Get(HistoryKey({revision}), bytes));
    EXPECT_TRUE(record.ParseFromString(bytes));
    record.set_value(value);
    EXPECT_OK(engine_->Write({{HistoryKey({revision}), record.SerializeAsString()}}));
    return record.SerializeAsString();
  }

  static auto Mismatches(const char* property) {
    return Fails(absl::StatusCode::kDataLoss, property);
  }
};

TEST_F(AlteredRecordTest, ARangeVerifiesTheChecksumOfACurrentPutAndTheSizeOfAnEarlierOne) {
  Alter(3, "bad");
  EXPECT_THAT(Range(FromText<RangeRequest>("key: 'k'")), Mismatches("checksum"));
  EXPECT_OK(Range(FromText<RangeRequest>("key: 'k' revision: 2")));
  Alter(2, "longer");
  EXPECT_THAT(Range(FromText<RangeRequest>("key: 'k' revision: 2")), Mismatches("size"));
  EXPECT_THAT(Range(FromText<RangeRequest>("key: 'k' revision: 2 keys_only: true")),
              Mismatches("size"));
}

TEST_F(AlteredRecordTest, SoDoesEachWriteThatReadsAValue) {
  Alter(3, "bad");
  for (const char* text : {"put { key: 'k' prev_kv: true }", "put { key: 'k' ignore_value: true }",
                           "delete_range { key: 'k' prev_kv: true }",
                           "txn { compare { key: 'k' target: VALUE value: 'bad' } }",
                           "txn { success { request_range { key: 'k' } } }"}) {
    api::Entry entry;
    entry.set_index(store_->applied().index() + 1);
    entry.set_command(FromText<api::Command>(text).SerializeAsString());
    EXPECT_THAT(store_->Apply(entry, [](const api::Command&) { return true; }),
                Mismatches("checksum"))
        << text;
  }
}

TEST_F(AlteredRecordTest, AScannedRecordIsCheckedAgainstTheIndex) {
  const auto verify = [&](std::string_view key, Revision revision, const std::string& bytes) {
    return store_->history().VerifyScanned(
        key, {.revision = revision, .bytes = static_cast<uint32_t>(bytes.size())}, Checksum(bytes));
  };
  EXPECT_OK(verify("k", 3, Alter(3, "new")));
  EXPECT_THAT(verify("j", 3, Alter(3, "new")), Mismatches("key"));
  EXPECT_THAT(verify("k", 3, Alter(3, "bad")), Mismatches("checksum"));
  EXPECT_THAT(verify("k", 2, Alter(2, "longer")), Mismatches("size"));
}

}  // namespace
}  // namespace quorate::store
