#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "member/common/api/command.pb.h"
#include "member/common/api/raft.pb.h"
#include "member/common/base/ids.h"
#include "member/engine/engine.h"
#include "member/store/alarms.h"
#include "member/store/auth.h"
#include "member/store/backlog.h"
#include "member/store/following.h"
#include "member/store/format.h"
#include "member/store/history.h"
#include "member/store/leases.h"
#include "member/store/quota.h"
#include "member/store/tenant_quotas.h"

namespace quorate::store {

// The result of a command, for the member that proposed it.
struct CommandResult {
  uint64_t request;
  absl::StatusOr<api::Result> result;
};

// The changes of the last Commit, for the store's observers.
struct AppliedBatch {
  // In order. A revision is never split between batches.
  std::vector<Event> events;
  // The leases that were granted or ended.
  std::vector<int64_t> leases;
  // The index of the last entry that asked for digests, and the digest there. Zero if none did.
  LogIndex digest_index{};
  uint64_t digest = 0;
  KeyActivity key_activity;
  LeaseActivity lease_activity;
  FollowActivity follow;
};

// A command that has just taken effect. The keys and values of its puts have moved to `events`.
struct AppliedCommand {
  LogIndex index;
  Revision revision;
  const api::Command& command;
  const api::Author& author;
  std::span<const Event> events;
};
using Witness = std::function<void(const AppliedCommand&)>;

// A kind of command and its outcome, for metrics.
struct Operation {
  // Decisions that end leases count as a revocation.
  static api::Command::ActionCase ActionOf(const api::Command& command) {
    return command.lease_decisions().expired().empty() ? command.action_case()
                                                       : api::Command::kLeaseRevoke;
  }

  auto operator<=>(const Operation&) const = default;

  api::Command::ActionCase action{};
  bool succeeded = false;
};

// The state machine: keys and their history, leases, auth, alarms and members. The same entries
// give the same state on every member. Use it from one thread. After any call has failed, stop the
// member.
class Store {
 public:
  enum class Reading { kFromImage, kEverything };

  // Rebuilds what is kept in memory, and changes nothing. With an image of the key index, it skips
  // the history that the image covers. This and Apply fail with FailedPrecondition when they meet a
  // format after `readable`.
  static absl::StatusOr<std::unique_ptr<Store>> Open(engine::Engine& engine,
                                                     uint32_t readable = kFormat,
                                                     Reading reading = Reading::kFromImage);

  // The last entry that was applied.
  const api::Position& applied() const { return applied_; }
  // The last entry whose effects the engine has been given. It equals applied() after each Commit.
  LogIndex written_index() const { return written_index_; }
  const api::Configuration& configuration() const { return configuration_; }
  const History& history() const { return history_; }
  const Auth& auth() const { return auth_; }
  const Leases& leases() const { return leases_; }
  const Alarms& alarms() const { return alarms_; }
  const Backlog& backlog() const { return backlog_; }
  const Following& following() const { return following_; }
  // The format that the cluster writes. Nothing of a later one may be proposed.
  uint32_t format() const { return format_; }
  // Why clients' writes are refused. Empty if they are not.
  const std::string& read_only() const { return read_only_; }
  const Quotas& quotas() const { return quotas_; }
  const TenantQuotas& tenant_quotas() const { return tenant_quotas_; }
  // What counts against the quota. It falls as soon as compacted history has been swept and
  // shipped.
  uint64_t bytes() const {
    return history_.bytes() + history_.kept_bytes() + leases_.bytes() +
           auth_and_alarm_bytes_.total();
  }
  // Whether the quota check for `entry` may have to finish the sweep of the index first. Apply
  // would do that all at once, so a caller that must stay responsive should Commit until this is
  // false.
  bool NeedsSweepFirst(const api::Entry& entry) const;

  const AppliedBatch& applied_batch() const { return applied_batch_; }
  // Of the last entry that had a command.
  Operation last_operation() const { return last_operation_; }

  // Whether the command's caller has permission for it now. Apply checks this again.
  absl::Status Authorize(const api::Command& command) const;

  // Applies the next entry, in memory. If the command is rejected, it changes nothing, and the call
  // still succeeds: the rejection is the command's result. A result is built only if the command is
  // `awaited` on this member, because that can cost more than the command itself.
  absl::StatusOr<std::optional<CommandResult>> Apply(
      const api::Entry& entry, absl::FunctionRef<bool(const api::Command&)> awaited,
      const Witness& witness = nullptr);

  // Writes all applied changes to the engine, in one batch with the applied position. It also
  // continues to delete compacted or archived records, so call it again while sweeping().
  // Without `sweep_history`, it leaves compacted history for later.
  absl::Status Commit(bool sweep_history = true);
  bool sweeping() const {
    return (history_.sweeping() && !history_.waits_for_image()) || backlog_.sweeping() ||
           !image_committed_;
  }

  // The revision of the image of the key index (index_image.h) that a start would load.
  std::optional<Revision> image() const { return image_; }
  bool image_committed() const { return image_committed_; }
  uint64_t loaded_image_bytes() const { return loaded_image_bytes_; }
  // Keeps the records that an image of `revision` will need, until the next UseImage.
  void PrepareForImage(Revision revision) { history_.HoldAfter(image_.value_or(revision)); }
  // Takes effect with the next Commit. The image must be in the engine.
  void UseImage(std::optional<Revision> revision);

  // See History::audit.
  void BeginAudit() { history_.BeginAudit(); }
  absl::Status ContinueAudit(const AuditRun& run) { return history_.ContinueAudit(run); }

  // The records as of the last Commit, for another thread to read.
  std::shared_ptr<const engine::Reader> View() const;

  // Keeps this store readable while the engine's content is replaced. Nothing can be applied.
  void Freeze();
  bool frozen() const { return frozen_ != nullptr; }

 private:
  friend class StagedStore;

  Store(engine::Engine& engine, uint32_t readable)
      : engine_(engine),
        readable_(readable),
        history_(engine),
        leases_(batch_, history_),
        alarms_(batch_),
        auth_(batch_, history_),
        backlog_(batch_),
        quotas_(batch_),
        tenant_quotas_(batch_, history_),
        following_(batch_, history_, leases_, auth_, backlog_) {}

  absl::StatusOr<api::Progress> LoadProgress();
  absl::Status LoadRecords(const api::Progress& progress, Reading reading);
  absl::Status RaiseFormat(uint32_t format);
  absl::Status Load(std::string_view key, std::string_view bytes);
  void FinishLoading() { history_.FinishLoading(backlog_.NeedsAfter()); }
  void SetAuthor(const api::Command& command, const api::Entry& entry);
  absl::Status CheckQuota(const api::Command& command);
  absl::Status Execute(api::Command& command, const api::Entry& entry, api::Result* result);

  engine::Engine& engine_;
  const uint32_t readable_;
  uint32_t format_ = 1;
  std::string read_only_;
  std::shared_ptr<const engine::Reader> frozen_;
  engine::Batch batch_;
  api::Position applied_;
  LogIndex written_index_{};
  std::optional<Revision> image_;
  bool image_committed_ = true;
  uint64_t loaded_image_bytes_ = 0;
  api::Configuration configuration_;
  History history_;
  Leases leases_;
  Alarms alarms_;
  Auth auth_;
  Backlog backlog_;
  Quotas quotas_;
  TenantQuotas tenant_quotas_;
  Following following_;
  AuthAndAlarmBytes auth_and_alarm_bytes_;
  AppliedBatch applied_batch_;
  AppliedBatch next_applied_batch_;
  Operation last_operation_;
  // Of the command that is being applied.
  api::Author author_;
};

}  // namespace quorate::store
