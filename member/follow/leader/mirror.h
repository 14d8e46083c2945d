#pragma once

#include <map>

#include "member/follow/leader/leading.h"

namespace quorate::follow {

// Copies what a watch does not show: a live source's leases, users and roles, and its compactions.
class Mirror {
 public:
  // The granted TTL of each lease.
  using LeaseTtls = std::map<int64_t, int64_t>;

  explicit Mirror(Leading& leading) : leading_(leading), context_(leading.context) {}

  // The source's leases as of now. With `all`, it asks about each one, and so finds the stragglers
  // among them. Otherwise it asks only about new ones.
  Fetch<LeaseTtls> ReadLeases(bool all);

  Step CopyLeases(bool all);
  // Commits them together with their new leases, whose TTLs nobody knows once the source is lost.
  Step CommitWithLeases(api::SourceChanges changes);

  // Afterwards the store has the users and roles that the source had at the call, or later ones.
  Step CopyAccess(bool from_quorate);

  // Whether CopyAccess reads a whole snapshot each time, as it must for etcd 3.4.
  bool access_is_costly() const { return access_is_costly_; }

  Step CopyCompaction();

 private:
  // Leaves out the leases that have ended.
  Fetch<LeaseTtls> AskForTtls(std::vector<int64_t> ids);
  Fetch<bool> HasAccessChanged();
  Fetch<api::SourceChanges> ListAccess();
  Fetch<Revision> FindCompaction();

  Leading& leading_;
  Context& context_;
  LeaseTtls known_ttls_;
  bool access_is_costly_ = false;
};

// As the records of SourceChanges. Without a TTL, the record deletes the lease.
void AddLease(int64_t id, std::optional<int64_t> ttl, api::SourceChanges& changes);

}  // namespace quorate::follow
