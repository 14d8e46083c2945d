#pragma once

#include <optional>
#include <string>
#include <vector>

#include "member/replica/context.h"

namespace quorate::replica {

// Keeps this member's dealings with its peers in step with the configuration: whom the transport
// dials, whose messages count, and who is told that it no longer belongs.
class Roster {
 public:
  Roster(Context& context, Incarnation incarnation)
      : context_(context), incarnation_(incarnation) {}

  // Whether a message from this sender may be handled. A member that we do not know may be: our
  // configuration can be stale. One that is out for good is told so.
  bool Admit(MemberId from, Incarnation incarnation) const;

  // Whether the sender has another disk than is on record. Wiped members can form a cluster of
  // their own under the old ids, and what that decides is nothing to us.
  bool IsImpostor(MemberId from, Incarnation incarnation) const;

  // Gives `peer` the occasion to say that this member does not belong.
  void Probe(MemberId peer) const;

  // Call it after applying entries.
  void Update();

  // Probes all peers while there is no leader.
  void Tick();

  // Why this member is out for good, by what it has applied itself.
  std::optional<std::string> OwnDismissal() const;

 private:
  std::optional<std::string> Dismissal(MemberId id, Incarnation incarnation) const;
  void Dismiss(MemberId id, Incarnation incarnation, std::string reason) const;

  Context& context_;
  const Incarnation incarnation_;
  std::vector<api::Member> peers_;
  uint64_t applied_index_ = 0;
  // An uncommitted configuration can be replaced by another of the same index.
  raft::Position latest_;
  Instant next_probe_;
};

}  // namespace quorate::replica
