#pragma once

#include <map>
#include <string>

#include "tests/operator/plan/bucket.h"
#include "tests/operator/plan/group.h"

namespace quorate::plan {

// A model of what a group's disks and its archive hold. A client writes once in each second.
class Data {
 public:
  static constexpr int kSecondsToCopy = 3;
  static constexpr int64_t kJump = 1'000'000;

  explicit Data(Group& group) : group_(group) {}

  // One second passes.
  void Tick(const Spec& spec);

  // The group's report, with the fields about data that the group leaves out.
  Report Inspect(const std::string& name, const Spec& spec) const;
  // `beside_leader`: the operator saw a leader of the old cluster when it gave the order.
  absl::Status RestoreSeed(const model::RestoreSeed& order, bool beside_leader);
  absl::StatusOr<Bucket::Found> FindPoint(const FromArchive& archive) const;
  absl::Status SetReadOnly(const model::SetReadOnly& order);
  // The blank seed member of a recovery becomes a standby beside the group.
  absl::Status BootstrapStandby(const BootstrapSeed& order);
  absl::Status Fence(const model::Fence& order);

  // Clients now reach the cluster that this member bootstrapped beside the group's. The test fails
  // unless its data is a prefix of the old cluster's history, and no write was acknowledged since
  // its copy began.
  void SwitchTo(const std::string& seed_member);

  // Where the member's log ends.
  Point End(const std::string& name) const;

  Bucket bucket;
  Ancestry ancestry;          // Of the cluster that clients reach.
  RestorePoint last_shipped;  // By any cluster that clients have reached.
  std::string read_only;
  FollowReport follow;  // Of the cluster that clients reach.
  bool leases_held = false;
  bool first_format = false;  // The members are of version 0.1.
  int seconds_to_copy = kSecondsToCopy;
  bool bucket_down = false;
  std::string refusal;  // If set, no source but a survivor can be read.
  std::string damage;   // If set, an archive that is newer than the survivor cannot be copied.
  bool read_only_bucket = false;
  bool copies_hang = false;
  int64_t etcd_revision = 500;
  std::vector<model::RestoreSeed> orders;  // The steps that a member accepted.

 private:
  struct Copy {
    Point end;
    std::optional<Origin> origin;
    std::optional<SeedRestoreProgress> seed_restore;
    std::optional<model::RestoreSeed> order;
    int seconds = 0;
    bool blank_standby = false;
    History history;
    Ancestry ancestry;
    // The count when the copy began, if the old cluster had a leader.
    std::optional<int> writes_before;
  };

  Copy& CopyOn(const std::string& name) { return copies_[group_.disks.at(name).incarnation]; }
  // The result has an origin, a history, and its ancestors.
  absl::StatusOr<Copy> Read(const model::RestoreSeed& order) const;
  absl::StatusOr<Copy> ReadArchive(const FromArchive& archive) const;
  void FinishCopy(const std::string& name, Copy& copy);
  void Write(const Spec& spec);

  Group& group_;
  std::map<Incarnation, Copy> copies_;
  History history_;  // All acknowledged writes.
  int writes_ = 0;
  uint64_t last_writer_ = 0;
  bool all_stopped_ = false;
};

}  // namespace quorate::plan
