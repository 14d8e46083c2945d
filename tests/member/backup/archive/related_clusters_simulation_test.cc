// Drills, copies of volumes, stops, outages and wrong clocks, at random on one bucket. A restore
// gives a prefix of the history that was asked for, or refuses.
#include "tests/member/backup/archive/related_clusters.h"
#include "tests/support/seeds.h"

namespace quorate::archive {
namespace {

class SeededRelatedClustersTest : public testing::TestWithParam<int>, protected RelatedClusters {
 protected:
  SeededRelatedClustersTest() : RelatedClusters(GetParam()), dice_(GetParam()) {}

  // What is known of a cluster from outside.
  struct Record {
    // The ancestry as its operator last saw it, which may be long ago.
    TimelineSelector selector;
    // True times at which nothing was being written, with the revision then.
    std::map<uint64_t, int64_t> quiet;
  };

  Record& RecordOf(ArchivedCluster& cluster) { return records_[&cluster]; }
  static bool IsOn(ArchivedCluster& cluster) { return cluster.world.machines()[0]->on(); }

  void Report(ArchivedCluster& cluster) {
    if (cluster.leader() != nullptr) RecordOf(cluster).selector = cluster.Own();
  }

  void Write(ArchivedCluster& cluster) {
    cluster.Send(fmt::format("put {{ key: 'k{}' value: '{}' }}", dice_.Below(5), dice_.Next()));
    RunFor(1s);
    if (cluster.leader() == nullptr) return;
    RecordOf(cluster).quiet[cluster.now_ms() - 300] = cluster.store().history().revision();
  }

  void Disturb(ArchivedCluster& cluster) {
    const int choice = dice_.Below(7);
    if (choice == 0 && !volumes_.empty() && clusters.size() < 5) {
      RecordOf(AddCopy(dice_.Pick(volumes_)));
    } else if (choice == 1 && !outage_ && clusters.size() < 5) {
      const TimelineSelector& selector = RecordOf(cluster).selector;
      if (!selector.ancestry.timeline().empty() && Restore(selector).ok()) {
        Report(AddRestored(cluster, selector));
      }
    } else if (choice == 2) {
      volumes_.push_back(cluster.CopyVolumes());
      if (dice_.Chance(0.5) && clusters.size() < 5) RecordOf(AddCopy(volumes_.back()));
    } else if (!IsOn(cluster)) {
      cluster.Restart();
    } else if (choice == 3) {
      dice_.Chance(0.5) ? cluster.Stop() : cluster.Kill();
    } else if (choice == 4) {
      outage_ = !outage_ && dice_.Chance(0.5);
      bucket->FailAll(outage_ ? absl::UnavailableError("down") : absl::OkStatus());
    } else if (choice == 5) {
      // Longer than a heartbeat, with a right clock on both sides.
      RunFor(40s);
      cluster.SetClockError(
          (dice_.Chance(0.5) ? dice_.Between(45s, 3min) : dice_.Between(3min, 8h)) *
          (dice_.Chance(0.5) ? 1 : -1));
      for (int i = dice_.Below(3); i >= 0; --i) Write(cluster);
      cluster.SetClockError({});
      Write(cluster);
    }
  }

  void ExpectPrefixOrRefusal(ArchivedCluster& cluster, RestoreTarget target) {
    Record& record = RecordOf(cluster);
    if (record.selector.ancestry.timeline().empty() && record.selector.ancestry.ancestors().empty())
      return;
    RunFor({});
    const absl::StatusOr<Restored> restored = cluster.Restore(target, record.selector);
    if (!restored.ok()) return;
    ++granted_;
    const int64_t revision = restored->data.point.revision();
    EXPECT_EQ(restored->keys, cluster.KeysAt(revision));
    if (target.revision) {
      EXPECT_EQ(revision, *target.revision);
    } else if (target.time_ms) {
      EXPECT_EQ(revision, record.quiet.at(*target.time_ms));
    }
  }

  void Check(ArchivedCluster& cluster) {
    ExpectPrefixOrRefusal(cluster, {});
    if (RecordOf(cluster).quiet.empty()) return;
    const auto [time_ms, revision] = dice_.Pick(RecordOf(cluster).quiet);
    ExpectPrefixOrRefusal(cluster, {.revision = revision});
    ExpectPrefixOrRefusal(cluster, {.time_ms = time_ms});
  }

  void TearDown() override {
    if (!HasFailure()) return;
    for (const auto& [key, bytes] : bucket->Contents()) fmt::print("{}\n", key);
    for (ArchivedCluster& cluster : clusters) {
      if (cluster.leader() != nullptr)
        fmt::print("{}\n", cluster.Own().ancestry.ShortDebugString());
    }
  }

  machines::SeededRandom dice_;
  std::map<ArchivedCluster*, Record> records_;
  std::vector<ArchivedCluster::Volumes> volumes_;
  bool outage_ = false;
  int granted_ = 0;
};

TEST_P(SeededRelatedClustersTest, ARestoreGivesAPrefixOfTheHistoryThatWasAskedForOrRefuses) {
  production().Boot(GetParam() % 4 == 0 ? 3 : 1);
  ASSERT_TRUE(production().CatchesUp());
  for (int step = 0; step < 120 && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    ArchivedCluster& cluster = dice_.Pick(clusters);
    if (dice_.Chance(0.25)) Disturb(cluster);
    if (IsOn(cluster)) Write(cluster);
    if (dice_.Chance(0.5)) Report(cluster);
    if (dice_.Chance(0.3)) Check(dice_.Pick(clusters));
    RunFor(dice_.Between(0s, 2s));
  }

  // After the faults end, each cluster has its own timeline, with all of its data.
  bucket->FailAll(absl::OkStatus());
  for (ArchivedCluster& cluster : clusters) {
    if (!IsOn(cluster)) cluster.Restart();
  }
  RunFor(2min);
  std::set<std::string> timelines;
  for (ArchivedCluster& cluster : clusters) {
    cluster.ExpectRestorable();
    Report(cluster);
    for (int i = 0; i < 3; ++i) Check(cluster);
    timelines.insert(cluster.timeline());
  }
  EXPECT_EQ(timelines.size(), clusters.size());
  EXPECT_EQ(Restore().ok(), clusters.size() == 1);
  EXPECT_GT(granted_, 0);
  EXPECT_EQ(bucket->overwrites(), 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, SeededRelatedClustersTest,
                         testing::Range<int>(1, 1 + FromEnvironment("QUORATE_SEEDS", 40)));

}  // namespace
}  // namespace quorate::archive
