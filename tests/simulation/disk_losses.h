#pragma once

#include <map>
#include <set>

#include "tests/simulation/context.h"

namespace quorate::simulation {

// The disks that faults have destroyed. A cluster that has lost a majority of its disks needs a
// recovery, so an ordinary fault destroys a disk only if the others hold a quorum.
class DiskLosses {
 public:
  explicit DiskLosses(Context& context) : context_(context) {}

  // Records the loss of the disk that the machine runs on now. A member that has not joined yet may
  // get another disk. Returns false, and records nothing, if the cluster needs that disk.
  bool TryToLose(const Machine& machine);
  // The same for the end of its log, which counts as a loss until a leader has refilled it.
  bool TryToLoseTail(const Machine& machine);

  // Records the loss although the cluster needs the disk. Only a recovery can help then.
  void LoseWithQuorum(const Machine& machine);
  // Call it when a recovery or a restore has replaced the cluster.
  void OnNewGeneration();
  bool HasIntactVoter() const;
  bool Includes(const Machine& machine) const { return lost_.contains(machine.id()); }

  // Only the identity file was damaged. If the member is blank, joining writes that file again.
  void OnIdentityDamaged(const Machine& machine);
  // Whether a loss is the reason why this member has stopped.
  bool ExplainsStop(const Machine& machine) const;

  // Call it after each event on `machine`. A leader must not make the cluster depend on a lost
  // disk, unless it is too soon to know of the loss.
  void Observe(const Machine& machine);
  // The quorum has come to depend on a lost disk.
  bool quorum_at_risk() const { return quorum_at_risk_; }

  // A voter's log is in doubt, and a member that could end the doubt has lost its disk.
  bool HasLastingDoubt() const;

 private:
  bool IsLost(const api::Configuration& configuration, MemberId id) const;
  bool HasQuorum(const api::Configuration& configuration, MemberId without) const;

  Context& context_;
  std::map<MemberId, Incarnation> lost_;
  std::set<MemberId> repaired_by_joining_;
  std::set<MemberId> repaired_by_refilling_;
  std::set<MemberId> damaged_while_running_;
  Instant last_loss_;
  // Each configuration that a leader has proposed, by index and term.
  std::map<std::pair<uint64_t, Term>, api::Configuration> proposed_;
  bool quorum_at_risk_ = false;
};

}  // namespace quorate::simulation
