#pragma once

#include "operator/plan/lifecycle/requests.h"
#include "tests/operator/plan/fixture.h"

namespace quorate::plan {

// The world's archive is at the top of the bucket. Any prefix is empty.
inline const model::Storage kStore{.bucket = "backups"};

// A Cluster3 with an archive.
class Archived3 : public Cluster3 {
 protected:
  void SetUp() override {
    world_.spec().backup = Backup{kStore};
    Cluster3::SetUp();
    old_id_ = world_.state().cluster_id;
  }

  const RequestRecord& Taken(const std::string& request) {
    return *FindRequestRecord(world_.state(), request);
  }

  const Origin& NewOrigin() { return *world_.state().origin; }

  void ExpectUntouched() {
    EXPECT_EQ(world_.state().cluster_id, old_id_);
    EXPECT_FALSE(world_.state().recovery);
    EXPECT_EQ(world_.data.read_only, "");
    EXPECT_THAT(world_.Status().retired_pvcs, IsEmpty());
    for (const auto& [name, disk] : world_.group.disks) EXPECT_FALSE(disk.fenced) << name;
  }

  // A new cluster of three serves, and the old PVCs are kept.
  void ExpectRefounded(OperationKind kind) {
    EXPECT_NE(world_.state().cluster_id, old_id_);
    EXPECT_THAT(world_.state().history, Contains(Field(&Operation::kind, kind)).Times(1));
    EXPECT_EQ(world_.VoterNames().size(), 3);
    EXPECT_EQ(world_.group.running, world_.VoterNames());
    EXPECT_EQ(world_.Status().phase, "Healthy");
    EXPECT_THAT(world_.Status().retired_pvcs, ElementsAre("demo-1", "demo-2", "demo-3"));
  }

  ClusterId old_id_{};
};

}  // namespace quorate::plan
