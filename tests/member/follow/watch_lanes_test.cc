#include "member/follow/leader/watch_lanes.h"

#include <gmock/gmock.h>

#include <map>
#include <random>

#include "member/store/history.h"
#include "tests/support/matchers.h"

namespace quorate::follow {
namespace {

using store::Revision;

// Serves watchers as etcd serves those that are behind: in rounds, in any order, and in fragments.
class SlowEtcd {
 public:
  explicit SlowEtcd(uint32_t seed) : random_(seed) {}

  void Round(Revision writes, WatchLanes& lanes) {
    revision += writes;
    // A request may arrive a round late.
    if (random_() % 4 != 0) {
      for (const etcdserverpb::WatchRequest& request : lanes.TakeRequests()) {
        next_.erase(request.cancel_request().watch_id());
        if (!request.has_create_request()) continue;
        next_[request.create_request().watch_id()] = request.create_request().start_revision();
      }
    }
    std::vector<std::pair<int64_t, Revision>> order(next_.begin(), next_.end());
    std::ranges::shuffle(order, random_);
    for (const auto& [id, first] : order) {
      const Revision end = next_[id] = std::min(first + WatchLanes::kBatchRevisions, revision + 1);
      SendBatch(id, first, end, lanes);
    }
  }

  Revision revision = 1;

 private:
  // Each revision has two events.
  void SendBatch(int64_t id, Revision first, Revision end, WatchLanes& lanes) {
    etcdserverpb::WatchResponse response;
    response.set_watch_id(id);
    response.mutable_header()->set_revision(revision);
    for (Revision event = 2 * first; event < 2 * end; ++event) {
      response.add_events()->mutable_kv()->set_mod_revision(event / 2);
      response.set_fragment(event + 1 < 2 * end);
      if (response.fragment() && random_() % 500 != 0) continue;
      ASSERT_OK(lanes.Add(response));
      response.clear_events();
    }
  }

  std::mt19937 random_;
  std::map<int64_t, Revision> next_;
};

TEST(WatchLanes, GiveEachChangeOnceAndKeepUpWithMoreThanOneWatcherIsSent) {
  for (uint32_t seed = 0; seed < 10; ++seed) {
    SCOPED_TRACE(seed);
    EventRecords records(2);
    WatchLanes lanes(2, records);
    SlowEtcd etcd(seed);
    Revision events = 4;
    for (int round = 0; round < 30; ++round) {
      etcd.Round(1500 + 200 * seed, lanes);
      const api::SourceChanges changes = records.Take();
      for (const api::Effects::Record& record : changes.records()) {
        ASSERT_EQ(record.key(), store::HistoryKey({events / 2, static_cast<uint32_t>(events % 2)}));
        ++events;
      }
    }
    EXPECT_GT(events / 2, etcd.revision * 3 / 4);
  }
}

}  // namespace
}  // namespace quorate::follow
