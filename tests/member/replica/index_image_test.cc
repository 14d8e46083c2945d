// When a member writes an image of its key index, and what it checks after starting from one.
#include <gmock/gmock.h>

#include "member/common/base/log.h"
#include "member/replica/replica.h"
#include "member/requests/requests.h"
#include "member/store/tables.h"
#include "tests/fakes/machines/machine.h"
#include "tests/support/from_text.h"
#include "tests/support/matchers.h"

namespace quorate::replica {
namespace {

class IndexImageTest : public testing::Test {
 protected:
  void Boot() {
    SetLogLevel(LogLevel::kOff);
    machine_.Start();
    ASSERT_OK(machine_.host().Bootstrap(machines::World::kCluster, machine_.id(),
                                        {machine_.Describe(api::Member::VOTER)}));
    Run();
  }

  void Run() { world_.RunFor(std::chrono::seconds(4)); }
  const store::Store& store() { return machine_.replica()->store(); }
  store::Revision revision() { return store().history().revision(); }

  void Do(const std::string& text) {
    requests::Write(*machine_.replica(), {}, FromText<api::Command>(text),
                    [](const auto& result) { EXPECT_OK(result); });
  }

  void PutKeys(int count, size_t key_bytes = 1, size_t value_bytes = 1000) {
    for (int i = 0; i < count; ++i) {
      Do(fmt::format("put {{ key: '{}{}' value: '{}' }}", i, std::string(key_bytes, 'k'),
                     std::string(value_bytes, 'v')));
    }
    Run();
  }

  void CompactAll() {
    Do(fmt::format("compact {{ revision: {} }}", revision()));
    Run();
  }

  int CountRecords(std::string_view prefix) {
    int count = 0;
    EXPECT_OK(machine_.replica()->engine().Scan(prefix, [&](std::string_view key, auto) {
      return key.starts_with(prefix) && ++count > 0;
    }));
    return count;
  }

  machines::World world_{1, {.image_min_bytes = 20'000, .image_page_changes = 16}};
  machines::Machine& machine_ = world_.AddMachine();
};

TEST_F(IndexImageTest, IsWrittenOnceTheHistoryIsLargeAndOnlyTheNewestIsKept) {
  Boot();
  PutKeys(10);
  EXPECT_EQ(store().image(), std::nullopt);
  PutKeys(50);
  PutKeys(50);
  ASSERT_EQ(store().image(), revision());
  EXPECT_EQ(CountRecords("x"), CountRecords(store::ImagePrefix(revision())));
}

TEST_F(IndexImageTest, IsNotWrittenInFormatOne) {
  machine_.options().format = 1;
  Boot();
  PutKeys(50);
  EXPECT_EQ(CountRecords("x"), 0);
}

TEST_F(IndexImageTest, IsNotKeptForAStoreThatIsMostlyKeys) {
  Boot();
  PutKeys(50, /*key_bytes=*/1000, /*value_bytes=*/1);
  EXPECT_EQ(CountRecords("x"), 0);
}

TEST_F(IndexImageTest, ACompactionPastItGetsANewOne) {
  Boot();
  PutKeys(50);
  PutKeys(2);
  PutKeys(2);
  ASSERT_LT(store().image().value(), revision());
  CompactAll();
  EXPECT_EQ(store().image(), revision());
  EXPECT_EQ(CountRecords("h"), 50);
}

TEST_F(IndexImageTest, GoesWithTheData) {
  Boot();
  PutKeys(50);
  Do("delete_range { key: '0' range_end: 'z' }");
  PutKeys(1);
  CompactAll();
  EXPECT_EQ(CountRecords("h"), 1);
  EXPECT_EQ(CountRecords("x"), 0);
}

}  // namespace
}  // namespace quorate::replica
