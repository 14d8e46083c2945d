#pragma once

#include <set>
#include <string>

#include "tests/simulation/disk_losses.h"
#include "tests/simulation/generations.h"
#include "tests/simulation/operator.h"

namespace quorate::simulation {

// The person who creates QuorateOperations for recoveries and restores.
//
// The owner asks for a recovery only if a fault explains the loss of quorum. Otherwise a recovery
// would hide a bug that stops the cluster.
class Owner {
 public:
  Owner(Context& context, Platform& platform, Generations& generations, const DiskLosses& losses,
        const Operator& leading)
      : context_(context),
        platform_(platform),
        generations_(generations),
        losses_(losses),
        leading_(leading) {}

  // From now on the owner watches the status.
  void Start();
  void OnFaultsEnded() { faults_ended_ = true; }

  // Asks for an in-place restore, to the newest point or to a revision. Returns false if there is
  // no archive yet, or another recovery or restore was asked for and has not ended.
  bool AskForRestore();

 private:
  void DropFinishedRequests();
  void LabelStrayPvcs();
  bool IsQuorumLossExplained() const;
  void RecoverIfNeeded();
  void Ask(model::RequestType type, const model::RestorePoint& point = {});

  Context& context_;
  Platform& platform_;
  Generations& generations_;
  const DiskLosses& losses_;
  const Operator& leading_;
  bool faults_ended_ = false;
  // The UIDs of the requests that the operator has begun.
  std::set<std::string> running_;
  // These two are for the present outage.
  std::optional<Instant> next_request_at_;
  int requests_ = 0;
};

}  // namespace quorate::simulation
