#pragma once

#include <map>
#include <set>

#include "tests/simulation/scene.h"

namespace quorate::simulation {

// The disks that faults have destroyed. No operator can heal a cluster that has lost most of them,
// so a disk is destroyed only if the others hold a quorum.
class Losses {
 public:
  explicit Losses(Scene& scene) : scene_(scene) {}

  // For the disk that the machine runs on now: a member that has not joined yet may get another.
  // Returns false, and records nothing, if the cluster needs that disk.
  bool TryToLose(const Machine& machine);
  // The same for the end of its log, which counts as a loss until a leader has refilled it.
  bool TryToLoseTail(const Machine& machine);

  // Records the loss although the cluster needs the disk. Only a recovery can help then.
  void LoseWithQuorum(const Machine& machine);
  // Call it when a recovery or a restore has replaced the cluster.
  void OnNewGeneration();
  bool HasIntactVoter() const;
  bool Includes(const Machine& machine) const { return lost_.contains(machine.id()); }

  // That is all the harm that it came to. If it is blank, joining writes the identity anew.
  void OnIdentityDamaged(const Machine& machine);
  // Whether a loss is the reason why this member has stopped.
  bool Explain(const Machine& machine) const;

  // Call it after each event on `machine`. A leader must not make the cluster depend on a lost
  // disk, unless it is too soon to know of the loss.
  void Observe(const Machine& machine);
  // That has happened.
  bool quorum_at_risk() const { return quorum_at_risk_; }

  // A voter doubts its log, and one that it would have to ask has lost its disk.
  bool HasLastingDoubt() const;

 private:
  bool IsLost(const api::Configuration& configuration, MemberId id) const;
  bool HasQuorum(const api::Configuration& configuration, MemberId without) const;

  Scene& scene_;
  std::map<MemberId, Incarnation> lost_;
  std::set<MemberId> mended_by_joining_;
  std::set<MemberId> mended_by_refilling_;
  std::set<MemberId> damaged_while_running_;
  Instant last_loss_;
  // Each that a leader has had, by index and term.
  std::map<std::pair<uint64_t, Term>, api::Configuration> proposed_;
  bool quorum_at_risk_ = false;
};

}  // namespace quorate::simulation
