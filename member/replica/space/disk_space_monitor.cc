#include "member/replica/space/disk_space_monitor.h"

#include <algorithm>

#include "member/common/base/log.h"
#include "member/raft/membership.h"

namespace quorate::replica {
namespace {

// More than all the writes that clients may have in progress.
constexpr uint64_t kAmpleBytes = 512 << 20;
// Large enough for an alarm, a compaction or a plain delete.
constexpr uint64_t kTinyCommandBytes = 512;
// Large enough for a Txn of many deletes.
constexpr uint64_t kDeletingCommandBytes = 32 << 10;

// The floor is for WAL writes until the alarm takes effect, and one segment is for the deletes
// after that.
uint64_t TargetForLog(const Reserve& reserve, const Options& options) {
  return reserve.floor() + options.log_segment_bytes;
}

// Hysteresis: leaving the full state needs more space than entering it, so the alarm does not flap.
uint64_t FullMargin(const Reserve& reserve, const DiskSpace& space) {
  return space.full ? reserve.floor() / 2 : reserve.floor() / 4;
}

}  // namespace

void DiskSpaceMonitor::Advance() {
  const bool alarmed = context_.store->alarms().Has(etcdserverpb::NOSPACE);
  if (std::exchange(alarmed_, alarmed) != alarmed) {
    measured_at_ = {};
    if (alarmed) {
      LogWarning("NOSPACE is raised, so writes that add data fail bytes={} quota={}",
                 context_.store->bytes(), context_.options.quota_bytes);
    }
  }
  if (context_.environment.reserve == nullptr) return;
  // A small store can outgrow its reserve between two regular measurements.
  const uint64_t held = context_.environment.reserve->held();
  const bool outgrown = held > 0 && held < Target() && !context_.space.tight;
  const Duration pause = outgrown || ReserveWasDrawnOn() || (context_.space.full && !alarmed)
                             ? context_.options.heartbeat_interval / 4
                             : context_.options.election_timeout / 2;
  if (!measuring_ && context_.now >= measured_at_ + pause) Measure();
  SetLimits();
}

void DiskSpaceMonitor::OnApplied() {
  if (context_.environment.reserve == nullptr) return;
  for (const store::Event& event : context_.store->applied_batch().events) {
    if (event.change.deleted) deleted_bytes_ += store::DeletionBytes(event.key);
  }
  SetLimits();
}

bool DiskSpaceMonitor::ReserveWasDrawnOn() const {
  const Reserve* for_log = context_.environment.wal_dir_reserve;
  return context_.environment.reserve->drawn_on() || (for_log != nullptr && for_log->drawn_on());
}

// The size that the reserve should have. Besides the log, it is for a flush, and for the largest
// piece that the engine rewrites at once.
uint64_t DiskSpaceMonitor::Target() const {
  const uint64_t floor = context_.environment.reserve->floor();
  const uint64_t step = std::max<uint64_t>(floor / 4, 1);
  const uint64_t rewrite = std::min(context_.store->bytes(), context_.options.rewrite_bytes);
  return TargetForLog(*context_.environment.reserve, context_.options) + rewrite / step * step;
}

void DiskSpaceMonitor::Measure() {
  measuring_ = true;
  const uint64_t target = Target();
  // The space that deletes take is visible on the disk only after a flush.
  // A flush may wait for space, and the kept log is deleted in the same worker queue.
  const uint64_t kept_log = context_.space.kept_log_bytes;
  const bool flush =
      context_.space.tight && kept_log == 0 && deleted_bytes_ > room_for_deletes_ / 4;
  const uint64_t deleted = flush || !context_.space.tight ? deleted_bytes_ : 0;
  context_.OffloadDropIfHalted(
      WorkerQueue::kSpace,
      [&engine = *context_.engine, &reserve = *context_.environment.reserve,
       for_log = context_.environment.wal_dir_reserve, &options = context_.options, target, flush,
       kept_log]() -> absl::StatusOr<Measurement> {
        if (flush) QUORATE_RETURN_IF_ERROR(engine.Flush());
        engine.FreeReplaced();
        const uint64_t before = engine.TransientBytes();
        QUORATE_ASSIGN_OR_RETURN(const Reserve::Room room,
                                 reserve.Refill(target, /*spare=*/reserve.floor() / 4));
        Measurement measured{room, std::max(before, engine.TransientBytes())};
        measured.kept_log = kept_log;
        if (for_log != nullptr) {
          QUORATE_ASSIGN_OR_RETURN(
              measured.wal_dir_room,
              for_log->Refill(TargetForLog(*for_log, options), for_log->floor() / 4));
        }
        return measured;
      },
      [this, target, deleted, alarmed = alarmed_](const absl::StatusOr<Measurement>& measured) {
        measuring_ = false;
        measured_at_ = context_.now;
        // The host, not this class, detects a directory that is gone.
        if (!measured.ok()) return;
        deleted_bytes_ -= deleted;
        Evaluate(*measured, target);
        // If the alarm was disarmed during the measurement, space may have been freed since.
        if (context_.space.full && !alarmed) RaiseNoSpace();
      });
}

void DiskSpaceMonitor::Evaluate(const Measurement& measured, uint64_t target) {
  DiskSpace& space = context_.space;
  const uint64_t floor = context_.environment.reserve->floor();
  const uint64_t room = measured.room.free + measured.room.held;
  const uint64_t coming = measured.transient + reclaimer_.ReclaimableBytes();
  const uint64_t margin = FullMargin(*context_.environment.reserve, space);
  const uint64_t kept = measured.kept_log;
  const bool data_full = room + kept + coming < target + margin || room + kept < floor / 2;
  const bool full =
      data_full || (measured.wal_dir_room && IsWalDirFull(*measured.wal_dir_room, kept));
  const Reserve::Room log_room = measured.wal_dir_room.value_or(measured.room);
  if (data_full && !space.full) {
    LogWarning(
        "the disk is full; delete keys and compact, or make room on it or enlarge it, and then "
        "disarm NOSPACE free={} reserve={} data_dir={}",
        measured.room.free, measured.room.held, context_.options.data_dir);
  } else if (full && !space.full) {
    LogWarning(
        "the disk is full; make room on it or enlarge it, and then disarm NOSPACE free={} "
        "reserve={} wal_dir={}",
        log_room.free, log_room.held, context_.options.wal_dir);
  }
  if (!full && space.full) LogInfo("the disk has room again free={}", measured.room.free);
  space.full = full;
  space.tight = room < 2 * target;
  space.limits_wal = std::min(measured.room.free, log_room.free) < kAmpleBytes;
  // The log takes only half of what is spare, so that it neither slows writes nor makes space
  // tight.
  const uint64_t spare = log_room.free + kept;
  space.room_for_log = (spare - std::min(spare, std::max(kAmpleBytes, target))) / 2;
  // The keys of a delete become one table, which must be rewritten completely before any space is
  // freed. Half of the reserve's space for rewrites must stay free for that.
  room_for_deletes_ = std::max((room - std::min(room, (target + floor) / 2)) / 2, floor / 16);
}

bool DiskSpaceMonitor::IsWalDirFull(const Reserve::Room& room, uint64_t kept_log) const {
  const Reserve& reserve = *context_.environment.wal_dir_reserve;
  return room.free + room.held + kept_log <
         TargetForLog(reserve, context_.options) + FullMargin(reserve, context_.space);
}

// The disk may fill at any moment. So the current write and the next must fit into half of the
// reserve, once in the WAL and again in the engine. After the disk has filled, the commands that
// still wait to be appended must not use up the reserve.
void DiskSpaceMonitor::SetLimits() {
  const Reserve& reserve = *context_.environment.reserve;
  DiskSpace& space = context_.space;
  space.largest_delete = room_for_deletes_ - std::min(room_for_deletes_, deleted_bytes_);
  const Reserve* for_log = context_.environment.wal_dir_reserve;
  const uint64_t held = std::min(reserve.held(), for_log != nullptr ? for_log->held() : UINT64_MAX);
  space.largest_write = std::max(held, reserve.floor()) / 8;
  if (!space.full && !ReserveWasDrawnOn()) {
    space.largest_command = DiskSpace().largest_command;
  } else {
    const bool affordable = alarmed_ && held >= reserve.floor() / 2;
    space.largest_command = affordable ? kDeletingCommandBytes : kTinyCommandBytes;
  }
}

// A learner is no part of any quorum, so its disk is no reason to stop writes.
void DiskSpaceMonitor::RaiseNoSpace() {
  if (raising_ || alarmed_ || !raft::IsVoter(context_.store->configuration(), context_.self))
    return;
  raising_ = true;
  proposals_.Add(RaiseAlarm(etcdserverpb::NOSPACE, context_.self),
                 [this](const auto&) { raising_ = false; });
}

}  // namespace quorate::replica
