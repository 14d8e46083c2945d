// Clusters that share a bucket: production, its drills, and copies of its volumes.
#pragma once

#include <deque>

#include "tests/member/backup/archive/archived_cluster.h"

namespace quorate::archive {

class RelatedClusters {
 public:
  explicit RelatedClusters(uint64_t seed = 1) : seed_(seed) { Add().world.RunFor(24h); }

  ArchivedCluster& production() { return clusters.front(); }

  // The new cluster has no machines yet.
  ArchivedCluster& Add() {
    ArchivedCluster& added = clusters.emplace_back(seed_ * 100 + clusters.size(), bucket);
    RunFor({});
    return added;
  }

  ArchivedCluster& AddRestored(ArchivedCluster& source, const TimelineSelector& selector,
                               const RestoreTarget& target = {}) {
    ArchivedCluster& added = Add();
    added.BootFrom(PlanRestore(*bucket, selector, target, added.now()).value(), source);
    return added;
  }

  ArchivedCluster& AddCopy(const ArchivedCluster::Volumes& volumes) {
    ArchivedCluster& added = Add();
    added.BootFrom(volumes);
    return added;
  }

  // Each cluster has its own simulated world. This keeps their clocks in step.
  void RunFor(Duration duration) {
    Instant time{};
    for (const ArchivedCluster& cluster : clusters) time = std::max(time, cluster.world.now());
    for (const Instant end = time + duration;; time = std::min(end, time + 200ms)) {
      for (ArchivedCluster& cluster : clusters) cluster.world.RunFor(time - cluster.world.now());
      if (time == end) return;
    }
  }

  // Writes a key, and gives every cluster time to upload.
  int64_t Ship(ArchivedCluster& cluster, const std::string& key) {
    const int64_t revision = cluster.Put(key);
    RunFor(8s);
    return revision;
  }

  // The names of the keys that a restore gives, or why it is refused.
  absl::StatusOr<std::vector<std::string>> Restore(const TimelineSelector& selector = {},
                                                   const RestoreTarget& target = {}) {
    RunFor({});
    QUORATE_ASSIGN_OR_RETURN(const Restored restored, production().Restore(target, selector));
    std::vector<std::string> names;
    for (const auto& [name, record] : restored.keys) names.push_back(name);
    return names;
  }

  const std::shared_ptr<MemoryBucket> bucket = std::make_shared<MemoryBucket>();
  std::deque<ArchivedCluster> clusters;

 private:
  const uint64_t seed_;
};

}  // namespace quorate::archive
