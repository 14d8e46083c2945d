#pragma once

#include <functional>
#include <memory>
#include <string>

#include "operator/plan/views.h"
#include "operator/reconcile/members.h"

namespace quorate::reconcile {

// One cluster's calls about archives and old data, and the answers that later passes need. Losing
// those costs another call and nothing else. Use it from one thread.
class Archivist {
 public:
  Archivist(Members& members, Store& store, const Clock& clock);

  // Fills in the answers that are still fresh.
  void Recall(model::Observed& observed) const;

  absl::Status List(const model::ListArchive& step);
  // Succeeds if the member has found the point, or has refused it for good.
  absl::Status FindPoint(const model::FindPoint& step);
  absl::Status SetReadOnly(const model::SetReadOnly& step);
  absl::Status Fence(const model::Fence& step);
  // Calls `save` once the Secrets are read, and the founder only if that succeeds.
  absl::Status RestoreSeed(const View& view, const model::RestoreSeed& step,
                           const std::function<absl::Status()>& save);

  // These two change no cluster, so they go on beside the plan's steps.

  // Asks the leader for the snapshot of the oldest QuorateBackup, and shows how each one stands.
  void ServeBackups(const View& view);
  // From time to time, has a member ask the etcd that was imported for its revision.
  void ProbeSource(const View& view);

 private:
  struct Listing {
    Instant at;
    std::vector<ClusterId> clusters;
  };
  struct Probe;

  Json TakeSnapshot(const plan::WithLeader& cluster, const Json& resource);

  Members& members_;
  Store& store_;
  const Clock& clock_;
  model::ByName<Listing> listings_;
  model::PointCheck point_check_;
  std::shared_ptr<Probe> probe_;  // Shared with the call that is under way.
  std::string snapshot_request_;
  int snapshot_failures_ = 0;
};

}  // namespace quorate::reconcile
