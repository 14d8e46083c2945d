#pragma once

#include <vector>

#include "member/common/api/follow_command.pb.h"
#include "member/store/auth.h"
#include "member/store/backlog.h"
#include "member/store/leases.h"

namespace quorate::store {

// The first format that has Command::follow.
inline constexpr uint32_t kFollowFormat = 2;

// What a standby says to a write that it was to apply itself. Nothing was written.
absl::Status StandbyRefusal();

// What a standby says to clients while it has no data to show.
absl::Status StillCopying();

// The Aborted error for a source whose history is not the standby's.
absl::Status OtherHistory(std::string_view fault);

// What the follow commands of one batch have done, for the store's observers.
struct FollowActivity {
  // The batch's events are not a stretch of history: there was a copy, or the revision jumped.
  bool discontinuous = false;
  // The revisions in which the source did nothing but delete all the keys of one lease.
  std::vector<Revision> lease_ends;
  api::FollowCommand::Forwarded forwarded;
};

// Whether the cluster is a standby, and the steps that change that. A standby's keys, leases and
// users change only through this class.
class Following {
 public:
  using State = admin::v1::FollowState;

  // Changes are added to `batch`.
  Following(engine::Batch& batch, History& history, Leases& leases, Auth& auth, Backlog& backlog)
      : batch_(batch), history_(history), leases_(leases), auth_(auth), backlog_(backlog) {}

  const State& state() const { return state_; }
  bool standby() const { return state_.phase() != State::PRIMARY; }
  bool copying() const { return state_.phase() == State::COPYING; }
  // The source may be fenced, and it is not yet settled who takes the writes.
  bool promoting() const {
    return state_.phase() == State::FENCING || state_.phase() == State::ABORTING;
  }

  // Whether the cluster has never held anything but root's account, and so may become a standby.
  bool blank() const;
  // For a standby: by its last report, it has all that the source had at this time.
  std::optional<uint64_t> copied_until_ms() const {
    return standby() ? std::optional(state_.report().current_at_ms()) : std::nullopt;
  }

  // Fails if the data is a mix of two moments, and so must not be exported.
  absl::Status CheckComplete() const;

  // The first change that the history does not have yet.
  KeyChange next_change() const;

  // A command that fails changes nothing. Aborted means that the changes do not continue this
  // history.
  absl::Status Apply(const api::FollowCommand& command, const api::Entry& entry);

  FollowActivity TakeActivity() { return std::exchange(activity_, {}); }

  absl::Status Load(std::string_view bytes);

 private:
  absl::Status ApplyStep(const api::FollowCommand& command, const api::Entry& entry);
  absl::Status Adopt(const api::SourceChanges& changes, const api::Entry& entry, bool copying);
  absl::Status BeginCopy(const api::FollowCommand& command, const api::Entry& entry);
  absl::Status DeleteVanished(const api::FollowCommand::Vanished& vanished);
  absl::Status EndCopy(const api::FollowCommand& command, const api::Entry& entry);
  absl::Status Promote(const api::FollowCommand& command, const api::Entry& entry);
  void EndBacklog(const api::Entry& entry);

  engine::Batch& batch_;
  History& history_;
  Leases& leases_;
  Auth& auth_;
  Backlog& backlog_;
  State state_;
  FollowActivity activity_;
};

}  // namespace quorate::store
