#pragma once

#include <optional>
#include <stop_token>

#include "member/backup/archive/writing/shipper.h"
#include "member/backup/restore/rehearsal.h"
#include "member/host/host.h"

namespace quorate::restore {

bool IsVerificationDue(const admin::v1::Verification& last, const Schedule& schedule, WallTime now);

// Rehearses a restore on the schedule while this member is the leader, and records the outcome in
// the Raft log. Use it from the event loop, and destroy it after the loop has ended.
class Verifier {
 public:
  Verifier(host::Host& host, const archive::Shipper& shipper,
           std::optional<archive::Settings> settings);

  // Unset without a schedule, or without data.
  std::optional<admin::v1::Verification> Last() const;
  bool IsDue() const;
  void Stop();

 private:
  enum class Stage { kIdle, kWorking, kAwaitingUpload };

  void Tick();
  replica::Replica* Leading() const;
  void Begin(const replica::Replica& replica);
  void Restore(const replica::Replica& replica);
  absl::Status RestoreIn(const std::string& scratch, int64_t quota_bytes,
                         const std::stop_token& stop) const;
  void End(const absl::Status& outcome);
  void Record(replica::Replica& replica, admin::v1::Verification outcome);
  std::string ScratchPath() const;

  host::Host& host_;
  const std::optional<archive::Settings> settings_;
  const archive::Shipper& shipper_;
  uint64_t breaks_seen_ = 0;
  // The recorded outcome is about what the archive held before a break.
  bool outdated_ = false;
  bool swept_ = false;
  bool stopping_ = false;

  Stage stage_ = Stage::kIdle;
  // These belong to the current run. A worker reads them while the stage is kWorking.
  Rehearsal rehearsal_;
  std::stop_source cancel_;
  Instant upload_by_;
};

}  // namespace quorate::restore
