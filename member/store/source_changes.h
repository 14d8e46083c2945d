// Checks the changes of a standby's source, and then makes them in the standby's own state.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "member/common/api/follow_command.pb.h"
#include "member/store/auth.h"
#include "member/store/leases.h"

namespace quorate::store {

// Changes that have been parsed and found to fit, so that making them cannot fail.
class CheckedChanges {
 public:
  // Skips the history before `next`. A copy may have gaps, because the source has compacted. Fails
  // with OutOfRange at any other gap, and with Aborted if the records contradict `history`.
  static absl::StatusOr<CheckedChanges> Check(const api::SourceChanges& changes,
                                              const History& history, KeyChange next, bool copying);

  // The last change to a key, if there is one.
  std::optional<KeyChange> last() const;

  // `index` is that of the entry. Adds to `lease_ends` as FollowActivity describes.
  void MakeInHistory(History& history, Leases& leases, LogIndex index,
                     std::vector<Revision>& lease_ends) const;

  // With `all`, the leases, or users and roles, that these changes do not name are deleted.
  void MakeInLeases(Leases& leases, LogIndex index, Revision revision, bool all) const;
  void MakeInAuth(Auth& auth, bool all) const;

 private:
  struct KeyRecord {
    KeyChange change;
    mvccpb::KeyValue record;
    // Only an archive has it.
    std::string author;
  };

  absl::Status Add(const api::Effects::Record& record, KeyChange next);
  absl::Status CheckOrder(KeyChange next, bool copying) const;
  absl::Status CheckVersions(const History& history) const;
  bool EndsLease(const History& history, size_t first) const;

  std::vector<KeyRecord> keys_;
  // The last record of each. Unset if that deletes it. A lease has its TTL.
  std::map<int64_t, std::optional<int64_t>> leases_;
  std::map<std::string, std::optional<authpb::User>> users_;
  std::map<std::string, std::optional<authpb::Role>> roles_;
  std::optional<api::AuthSettings> settings_;
};

}  // namespace quorate::store
