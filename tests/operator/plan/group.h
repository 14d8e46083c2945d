#pragma once

#include <functional>
#include <set>
#include <string>

#include "member/common/base/status.h"
#include "operator/model/step.h"

namespace quorate::plan {

using namespace model;

// A model of the members of one cluster, as far as an operator can tell them from real ones. They
// are known by name. A configuration counts for quorum from the moment it is appended.
class Group {
 public:
  struct Disk {
    Incarnation incarnation{};
    ClusterId cluster{};
    MemberId id{};
    bool damaged = false;
    Configuration applied;
    bool fenced = false;
    bool diverged = false;
    LogIndex doubt{};  // Cleared once the member follows a leader.
  };

  // How the leader treats a change that it accepts.
  enum class Honesty { kApplies, kDropsIt, kLeavesOnlyAReceipt };

  // One second passes. `lags` is asked for each member that could catch up.
  void Tick(const std::function<bool()>& lags);

  Report Inspect(const std::string& name) const;
  absl::Status BootstrapSeed(ClusterId cluster, const ConfigMember& seed_member);
  absl::Status Join(ClusterId cluster, const ConfigMember& learner);
  absl::Status Change(const model::MembershipChange& change);
  absl::Status MoveLeader(const std::string& target);

  // Gives the member a blank disk.
  void Format(const std::string& name);

  // The member's disk is the one that the configuration names.
  bool IsIntact(const ConfigMember& entry) const;
  // The member is also running, and reaches the others.
  bool IsActive(const ConfigMember& entry) const;

  ByName<Disk> disks;
  std::set<std::string> running;
  std::set<std::string> cut_off;  // From the other members.
  std::set<std::string> frozen;   // They respond to the leader, and apply nothing.
  std::set<std::string> stalled;  // They respond to the operator, but to no member.
  Honesty honesty = Honesty::kApplies;

  std::set<MemberId> no_space;
  std::set<MemberId> corrupt;
  uint64_t used_bytes = 0;
  std::string full_disk;   // The member whose disk is full.
  ByName<int64_t> quotas;  // Of the members that run.

  Configuration latest;
  std::string leader;
  std::vector<std::string> changes;  // Such as "Promote demo-2".

 private:
  bool HasQuorum(const Configuration& configuration) const;
  bool IsLeading() const;
  absl::Status Judge(const model::MembershipChange& change, const Configuration& next) const;
  void Elect();

  uint64_t next_incarnation_ = 1;
  Term term_{};
  ByName<int> silent_seconds_;
};

}  // namespace quorate::plan
