#pragma once

#include <map>
#include <string>

#include "member/follow/leader/lag.h"
#include "member/follow/source_client.h"
#include "member/follow/stragglers.h"

namespace quorate::follow {

// A command is complete once it has this many bytes of history.
inline constexpr size_t kChunkBytes = 1 << 20;
// A single revision that is larger is not put into one entry of the log. It takes a copy.
inline constexpr size_t kLargestRevisionBytes = 32 << 20;

inline void AddRecord(std::string_view key, std::string_view value, api::SourceChanges& changes) {
  api::Effects::Record& record = *changes.add_records();
  record.set_key(key.data(), key.size());
  record.set_value(value.data(), value.size());
}

// What the leader's duties share, for as long as the term and the cluster's role last.
//
// Two codes of error have a meaning among them. Aborted: the source has another history.
// OutOfRange: the changes that would continue this history are gone, and it takes a copy.
struct Leading {
  // The duty whose error is AlreadyExists if a restore has left the standby's history behind.
  static constexpr char kLaterTimelines[] = "looking for later timelines";

  Leading(Context& context, SourceClient* source, Stragglers& stragglers);

  // Proposes the command for this term only, and repeats it until its outcome is known.
  Step Commit(FollowCommand command);

  // Like Commit, but first waits until the store has room.
  Step CommitChanges(api::SourceChanges changes);

  // Succeeds once nothing that this member has proposed before can still be applied.
  Step Settle();

  // Keeps the outcome of the duty `name` for the report. After Aborted, the cluster has diverged.
  Step Note(const char* name, absl::Status outcome);

  // The errors that are noted, or an empty string.
  std::string Error() const;

  Context& context;
  // Null without a live source.
  SourceClient* const source;
  Stragglers& stragglers;
  const Term term;

  // The reporter fills in the error, the lag and the stragglers.
  admin::v1::FollowReport report;
  std::map<std::string, absl::Status> errors;
  Lag lag;
  // Changes are arriving, or some that have arrived are not yet committed.
  bool receiving = false;
  // How many times an archive was found to hold nothing newer.
  uint64_t archive_ends = 0;
};

}  // namespace quorate::follow
