#pragma once

#include <optional>
#include <vector>

#include "member/common/api/command.pb.h"
#include "member/common/api/peer.pb.h"
#include "member/common/base/status.h"

namespace quorate::replica {

// The source of a standby, as clients' requests see it. The cluster may be promoted or demoted
// while a request waits, so each call finds out by itself who must serve it.
class Source {
 public:
  virtual ~Source() = default;

  // Whether this member's flags name a live source. If not, use only the next two methods.
  virtual bool takes_requests() const = 0;

  // Fails while the cluster has no complete copy to serve.
  virtual absl::Status CheckHasCopy() const = 0;

  // Call it after a ReadIndex has shown the cluster to be a standby. It succeeds once the store
  // also has every write that the source had acknowledged by then.
  virtual void CatchUp(Done done) = 0;

  // `command` is validated and names its caller. The reply is as for Replica::Propose, and a
  // success comes once the store has the write.
  virtual void Write(api::Command command, Reply<api::Result> reply) = 0;

  virtual void QueryLease(int64_t lease, bool renew,
                          Reply<api::PeerMessage::LeaseAnswer> reply) = 0;

  // The ids of the source's leases, or nothing if the cluster is a primary.
  virtual void ListLeases(Reply<std::optional<std::vector<int64_t>>> reply) = 0;
};

}  // namespace quorate::replica
