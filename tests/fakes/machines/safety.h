#pragma once

#include <absl/functional/function_ref.h>

#include <map>
#include <set>
#include <string>
#include <utility>

#include "member/common/api/membership.pb.h"
#include "member/common/base/ids.h"
#include "member/common/base/status.h"
#include "member/raft/types.h"
#include "tests/fakes/machines/machine.h"

namespace quorate::machines {

// Checks every member for violations of Raft's safety properties (Raft paper, figure 3).
class Safety {
 public:
  // Call it after each event on `machine`.
  void Observe(const Machine& machine);

  // The member bootstrapped its own cluster, or may still do so, and that cluster is abandoned
  // before any other member or client reaches it. The member's commits are ignored.
  void Disown(MemberId seed);
  // The member has left for its own cluster. What it does from now on is ignored.
  void Abandon(MemberId id) { disowned_.insert(id); }
  bool Disowns(MemberId id) const { return disowned_.contains(id); }

  // For a cluster that was restored from old data. Its first configuration is in no log.
  void BeginWith(const api::Configuration& first) {
    configurations_[LogIndex{first.index()}] = first;
  }

  // The first violation, if there was one.
  const absl::Status& status() const { return status_; }
  // Records a violation unless `holds`.
  template <typename... Args>
  void Require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
    if (holds || !status_.ok()) return;
    status_ = absl::InternalError(fmt::format(format, std::forward<Args>(args)...));
  }

  // Every configuration that was committed, by index.
  const std::map<LogIndex, api::Configuration>& configurations() const { return configurations_; }
  size_t terms_led() const { return leaders_.size(); }
  // Whether the member has ever applied its log this far.
  bool HasApplied(MemberId id, LogIndex index) const;
  // A checksum of all committed entries.
  uint64_t Fingerprint() const;

 private:
  struct Committed {
    uint64_t checksum;
    Term term;
    // It was committed in this term or an earlier one.
    Term seen_in;
  };
  // What was observed of one incarnation.
  struct Seen {
    LogIndex committed{};
    LogIndex applied{};
    int64_t served_revision = 0;
    Term led{};
    // The highest of each so far.
    Term term{};
    std::pair<Term, LogIndex> durable;
    LogIndex ever_applied{};
  };

  void CheckCommitted(const Machine& machine, Seen& seen);
  void CheckApplied(const Machine& machine, Seen& seen);
  void CheckElection(const Machine& machine);
  void CheckNewCommit(const Machine& leader);
  void CheckNewConfiguration(const Machine& leader);
  // For an incarnation of zero, any of the member's disks will do.
  bool AnyDisk(MemberId id, Incarnation incarnation,
               absl::FunctionRef<bool(const Seen&)> holds) const;
  bool MostDisks(const api::Configuration& configuration,
                 absl::FunctionRef<bool(const Seen&)> holds) const;

  absl::Status status_;
  std::map<Term, MemberId> leaders_;
  std::map<LogIndex, Committed> committed_;
  std::map<LogIndex, int64_t> revisions_;
  std::map<LogIndex, api::Configuration> configurations_;
  std::map<std::pair<MemberId, Incarnation>, Seen> seen_;
  std::set<MemberId> disowned_;
};

}  // namespace quorate::machines
