#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "member/backup/archive/writing/lag.h"
#include "member/backup/archive/writing/settings.h"
#include "member/backup/archive/writing/timeline_uploader.h"
#include "member/host/host.h"

namespace quorate::archive {

const api::ArchiveMark& MarkOf(const replica::Replica& replica);

// Keeps the archive up to date while this member is the leader. It records in the Raft log which
// timeline is written, by which writer, and how far. No client request waits for it. Use it from
// the event loop, and destroy it after the loop has ended.
class Shipper {
 public:
  // Without `settings`, a leader only tells the members to keep no backlog.
  Shipper(host::Host& host, std::optional<Settings> settings,
          std::shared_ptr<bucket::Bucket> bucket);

  admin::v1::BackupStatus Status() const;
  // As a URL. Empty without `settings`.
  std::string Location() const { return settings_ ? bucket_->Describe("") : ""; }

  // Null unless this member is the one that uploads.
  replica::Replica* Leading() const;
  // Grows while the archive starts afresh, as after a gap, or with a new location or key.
  uint64_t breaks() const { return breaks_; }

  // As Admin.TakeSnapshot.
  absl::StatusOr<std::optional<admin::v1::Snapshot>> TakeSnapshot(const std::string& request_id);

  // Call BeginStop just before the host is stopped, and FinishStop after it has stopped. Unless
  // another member was the leader, FinishStop uploads what the archive lacks. It calls `done` after
  // the upload, or after a timeout, in which case its requests may still be running.
  void BeginStop();
  void FinishStop(Task done);

 private:
  void Tick();
  void Observe(const replica::Replica& replica);
  bool IsCurrent(const TimelineUploader* uploader) const;
  Instant now() const;

  std::optional<api::MarkArchive> SetupCommand(const replica::Replica& replica);
  api::MarkArchive NewTimeline(const replica::Replica& replica);
  uint64_t Writer(const api::ArchiveMark& mark);
  std::optional<api::MarkArchive> Ship(replica::Replica& replica);
  bool IsHeartbeatDue(const replica::Replica& replica) const;
  void Mark(replica::Replica& replica, api::MarkArchive mark);

  void ShipLast(WorkerQueue queue, std::optional<uint64_t> snapshot_ms);
  void EndStop(const absl::Status& outcome);

  host::Host& host_;
  const std::optional<Settings> settings_;
  const std::shared_ptr<bucket::Bucket> bucket_;
  bool marking_ = false;
  uint64_t breaks_ = 0;
  // Shared, because running jobs keep a replaced uploader alive until they end.
  std::shared_ptr<TimelineUploader> uploader_;

  // The mark at the last tick, and when its head and its revision last changed.
  std::optional<api::ArchiveMark> seen_;
  Instant head_moved_at_{};
  Instant revision_moved_at_{};
  LagTracker lag_;
  std::optional<Instant> first_led_at_;
  // Whether this process has seen the mark's writer at work. A process that only read the id from
  // disk may be running on a copy of the volumes, and must not write under that id.
  bool knows_writer_ = false;

  bool stopping_ = false;
  // How long a stop may wait for the bucket. Zero if another member uploads.
  Duration stop_timeout_{};
  Task stopped_;
};

}  // namespace quorate::archive
