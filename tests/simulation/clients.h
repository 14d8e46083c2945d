#pragma once

#include <set>
#include <string>

#include "tests/simulation/leases.h"
#include "tests/simulation/reference_history.h"
#include "tests/simulation/tokens.h"

namespace quorate::simulation {

// Clients that read and write through any member, and check each response against the reference
// history.
class Clients {
 public:
  Clients(Context& context, ReferenceHistory& history, Tokens& tokens);

  // Starts a random request on a member that serves.
  void Act(Machine& machine);
  // Starts a write that has no reason to be refused, and a read of all keys.
  void Probe(Machine& machine);
  // The member has responded to both requests of a probe.
  bool Passed(const Machine& machine) const;

  void ForgetProbes() {
    written_through_.clear();
    read_through_.clear();
  }

  std::string AnyKey();
  // No compaction has been asked for past this revision.
  Revision compacted() const { return compacted_; }

 private:
  ReferenceHistory::Write ChooseWrite();
  void Write(Machine& machine, ReferenceHistory::Write wanted);
  void OnWritten(ReferenceHistory::Write& write, Revision floor,
                 const etcdserverpb::TxnResponse& response);
  etcdserverpb::RangeRequest ChooseRead();
  void Read(Machine& machine, const etcdserverpb::RangeRequest& request);
  void OnRead(const etcdserverpb::RangeRequest& request, Revision floor,
              const etcdserverpb::RangeResponse& response);
  void Compare(Machine& machine);
  void Compact(Machine& machine);

  Context& context_;
  machines::SeededRandom& dice_;
  ReferenceHistory& history_;
  Tokens& tokens_;
  Leases leases_;
  const int keys_;
  const double password_changes_;
  // A restored cluster starts with all earlier revisions compacted.
  Revision compacted_;
  // True from the first probe on.
  bool probing_ = false;
  std::set<MemberId> written_through_;
  std::set<MemberId> read_through_;
};

}  // namespace quorate::simulation
