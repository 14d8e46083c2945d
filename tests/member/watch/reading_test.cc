#include "member/engine/without_waiting.h"
#include "tests/member/watch/fixture.h"
#include "tests/support/matchers.h"

namespace quorate::watch {
namespace {

// An engine, as the event loop sees it when none of its records is in memory.
class ColdReader final : public engine::Reader {
 public:
  absl::Status Get(std::string_view /*key*/, std::string& /*value*/) const override {
    EXPECT_NE(engine::WithoutWaiting::Current(), nullptr) << "the loop waits for the disk";
    ++misses;
    return absl::InternalError("the bytes are not in memory");
  }
  absl::Status Scan(std::string_view /*start*/, Visitor /*visit*/) const override {
    return absl::UnimplementedError("the loop never scans");
  }

  mutable int misses = 0;
};

TEST(WatchReading, APreviousValueThatIsNotInMemoryIsReadOffTheLoop) {
  const ColdReader cold;
  Cluster cluster;
  cluster.Put("k", "old");
  cluster.Settle();
  const_cast<store::History&>(cluster.replica(3).store().history()).ReadFrom(cold);
  Client first(cluster);
  Client second(cluster);
  for (Client* client : {&first, &second}) client->Watch("key: 'k' prev_kv: true");

  cluster.Put("k", "new");
  for (Client* client : {&first, &second}) {
    EXPECT_THAT(client->Read(), testing::ElementsAre("0: created", "0: k=new@3<old"));
  }
  EXPECT_EQ(cold.misses, 1);
}

TEST(WatchReading, AnAlteredRecordStopsTheMemberAndIsNotSent) {
  Cluster cluster;
  cluster.Put("k", "new");
  cluster.Settle();
  auto& engine = const_cast<engine::Engine&>(cluster.replica(3).engine());
  std::string bytes;
  ASSERT_OK(engine.Get(store::HistoryKey({2}), bytes));
  ASSERT_OK(engine.Write({{store::HistoryKey({2}), bytes.replace(bytes.find("new"), 3, "bad")}}));

  Client client(cluster);
  client.Watch("key: 'k' start_revision: 2");
  EXPECT_THAT(client.Read(), testing::ElementsAre("0: created"));
  EXPECT_FALSE(cluster.world().machine(MemberId{3}).serving());
}

}  // namespace
}  // namespace quorate::watch
