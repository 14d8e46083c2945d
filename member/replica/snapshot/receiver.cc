#include "member/replica/snapshot/receiver.h"

#include "member/common/base/check.h"
#include "member/common/base/hash.h"
#include "member/common/base/log.h"
#include "member/store/records.h"

namespace quorate::replica {
namespace {

using Chunk = api::PeerMessage::SnapshotChunk;

// Returns false if the chunk was damaged on its way.
absl::StatusOr<bool> StoreChunk(const Chunk& chunk, engine::Replacement& replacement) {
  api::Records records;
  if (Checksum(chunk.records()) != chunk.checksum() || !records.ParseFromString(chunk.records())) {
    return false;
  }
  QUORATE_RETURN_IF_ERROR(store::AddRecords(records, replacement));
  return true;
}

}  // namespace

bool SnapshotReceiver::Admit(const Chunk& chunk) {
  if (context_.store->frozen() || Term{chunk.term()} < context_.core.term()) return false;
  return chunk.sequence() > 0 || context_.core.AdmitSnapshot(chunk.position(), chunk.terms());
}

bool SnapshotReceiver::WantsOfferedFiles(const Chunk& chunk) const {
  return chunk.offered_file_format() != 0 && context_.options.format >= 2 &&
         chunk.offered_file_format() <= context_.engine->FileFormat() &&
         LogIndex{chunk.position().index()} > context_.applied();
}

bool SnapshotReceiver::Accept(MemberId from, const Chunk& chunk) {
  const raft::Position position = raft::Position::Of(chunk.position());
  if (chunk.sequence() == 0 && position.index > context_.applied()) {
    if (transfer_) Abandon();
    transfer_ = std::make_shared<Transfer>(
        Transfer{from, chunk.transfer(), position, chunk.terms(), chunk.files()});
    meter_.emplace(context_.stats.snapshots_from[from], context_.now);
  }
  // The replacement is finished by the last chunk, and can take nothing after that.
  return transfer_ && !transfer_->received_last && transfer_->id == chunk.transfer() &&
         transfer_->received == chunk.sequence();
}

void SnapshotReceiver::Receive(MemberId from, Chunk chunk) {
  if (context_.now < reject_until_) return Reject(from, chunk.transfer(), Refusal::kNoRoom);
  if (!Admit(chunk)) return Reject(from, chunk.transfer());
  if (WantsOfferedFiles(chunk)) {
    api::PeerMessage message;
    message.mutable_snapshot_ack()->set_transfer(chunk.transfer());
    message.mutable_snapshot_ack()->set_wants_files(true);
    return context_.Send(from, message);
  }
  if (!Accept(from, chunk)) return Reject(from, chunk.transfer());
  ++transfer_->received;
  transfer_->heard_at = context_.now;
  const bool last = transfer_->received_last = chunk.last();
  context_.OffloadDropIfHalted(
      WorkerQueue::kSnapshots,
      [this, transfer = transfer_, chunk = std::move(chunk)]() -> absl::StatusOr<bool> {
        // Chunks that were already queued must not be added to a replacement that has failed.
        QUORATE_RETURN_IF_ERROR(transfer->failure);
        absl::StatusOr<bool> stored = Store(*transfer, chunk);
        transfer->failure = stored.status();
        return stored;
      },
      [this, transfer = transfer_, last](const absl::StatusOr<bool>& intact) {
        const bool no_room = absl::IsResourceExhausted(intact.status());
        if (!intact.ok() && !no_room && !transfer->files) return context_.fail(intact.status());
        if (transfer != transfer_) return;
        if (no_room) return OnNoRoom(intact.status());
        if (!intact.ok()) return OnUnusableFiles(intact.status());
        if (*intact) return OnStored(last);
        LogWarning("a snapshot arrived damaged peer={:x}", Raw(transfer->from));
        Reject(transfer->from, transfer->id);
        Abandon();
      });
}

// CheckRoom, BeginReplacement and Store run on the worker queue for snapshots.
absl::Status SnapshotReceiver::CheckRoom(uint64_t bytes) const {
  Reserve* reserve = context_.environment.reserve;
  if (reserve == nullptr) return absl::OkStatus();
  context_.engine->FreeReplaced();
  const uint64_t room = reserve->RoomFor(Reserve::Need::kDeferrable).value_or(bytes);
  if (bytes <= room) return absl::OkStatus();
  return absl::ResourceExhaustedError(fmt::format("it takes {} bytes, and {} has room for {}{}",
                                                  bytes, context_.options.data_dir, room,
                                                  kMakeRoom));
}

absl::Status SnapshotReceiver::BeginReplacement(Transfer& transfer) const {
  if (transfer.files) {
    QUORATE_ASSIGN_OR_RETURN(transfer.replacement, context_.engine->ReplaceWithFiles());
    return absl::OkStatus();
  }
  QUORATE_ASSIGN_OR_RETURN(auto staged,
                           store::StagedStore::Begin(*context_.engine, context_.options.format));
  transfer.staged = staged.get();
  transfer.replacement = std::move(staged);
  return absl::OkStatus();
}

absl::StatusOr<bool> SnapshotReceiver::Store(Transfer& transfer, const Chunk& chunk) const {
  if (!transfer.replacement) {
    QUORATE_RETURN_IF_ERROR(CheckRoom(chunk.total_bytes()));
    QUORATE_RETURN_IF_ERROR(BeginReplacement(transfer));
  }
  QUORATE_ASSIGN_OR_RETURN(const bool intact, StoreChunk(chunk, *transfer.replacement));
  if (intact && chunk.last()) QUORATE_RETURN_IF_ERROR(transfer.replacement->Finish());
  return intact;
}

void SnapshotReceiver::OnNoRoom(const absl::Status& cause) {
  LogWarning("there is no room for the leader's snapshot cause={}", Message(cause));
  // Makes the reclaimer free what it can before the next attempt.
  context_.space.tight = true;
  reject_until_ = context_.now + context_.options.snapshot_timeout() / 2;
  Reject(transfer_->from, transfer_->id, Refusal::kNoRoom);
  Abandon();
}

// If this member's own disk is at fault, the records that come next will show that.
void SnapshotReceiver::OnUnusableFiles(const absl::Status& cause) {
  LogWarning("cannot use the leader's files, and asks for its records peer={:x} cause={}",
             Raw(transfer_->from), Message(cause));
  Reject(transfer_->from, transfer_->id, Refusal::kUnusableFiles);
  Abandon();
}

void SnapshotReceiver::OnStored(bool last) {
  transfer_->heard_at = context_.now;
  if (!last) {
    ++transfer_->stored;
    return Acknowledge();
  }
  context_.stats.snapshot_saves.AddSeconds(context_.environment.clock.Now() - meter_->start());
  // Appends may have overtaken the snapshot, and the state must never go back.
  if (transfer_->position.index > context_.applied()) return Install();
  Reject(transfer_->from, transfer_->id);
  Abandon();
}

// Deleting a large file and freeing its index would block the event loop.
void SnapshotReceiver::Abandon() {
  meter_.reset();
  context_.environment.executor.Offload(
      WorkerQueue::kSnapshots, [transfer = std::move(transfer_)] { transfer->replacement.reset(); },
      [] {});
}

void SnapshotReceiver::Install() {
  using NewStore = absl::StatusOr<std::unique_ptr<store::Store>>;
  context_.store->Freeze();
  context_.OffloadDropIfHalted(
      WorkerQueue::kSnapshots,
      [this, transfer = transfer_]() -> NewStore {
        QUORATE_RETURN_IF_ERROR(transfer->replacement->Install());
        if (transfer->files) return store::Store::Open(*context_.engine, context_.options.format);
        return transfer->staged->TakeStore();
      },
      [this](NewStore store) {
        if (!store.ok()) return context_.fail(store.status());
        if (raft::Position::Of((*store)->applied()) != transfer_->position) {
          return context_.fail(absl::DataLossError(
              "a snapshot does not end at the index and term that its sender announced"));
        }
        QUORATE_CHECK(transfer_->position.index > context_.applied(),
                      "a snapshot moves the state back: index={} applied={}",
                      Raw(transfer_->position.index), Raw(context_.applied()));
        // Freeing a large index would block the event loop.
        context_.environment.executor.Offload(
            WorkerQueue::kSnapshots,
            [old = std::exchange(context_.store, *std::move(store))]() mutable { old.reset(); },
            [] {});
        context_.core.Restore(transfer_->position, context_.store->configuration(),
                              transfer_->terms);
        QUORATE_CHECK(context_.applied() <= context_.core.log().committed(),
                      "a snapshot is not committed in the log: index={} committed={}",
                      Raw(context_.applied()), Raw(context_.core.log().committed()));
        LogInfo("installed a snapshot index={} files={}", Raw(context_.applied()),
                transfer_->files);
        ++transfer_->stored;
        Acknowledge();
        transfer_.reset();
        std::exchange(meter_, std::nullopt)->Succeed(context_.environment.clock.Now());
        on_installed_();
      });
}

void SnapshotReceiver::Tick() {
  if (!transfer_) return;
  if (transfer_->stored < transfer_->received) return Acknowledge();
  if (context_.now - transfer_->heard_at > context_.options.snapshot_timeout()) Abandon();
}

void SnapshotReceiver::Acknowledge() const {
  api::PeerMessage message;
  message.mutable_snapshot_ack()->set_transfer(transfer_->id);
  message.mutable_snapshot_ack()->set_stored(transfer_->stored);
  context_.Send(transfer_->from, message);
}

void SnapshotReceiver::Reject(MemberId from, uint64_t id, Refusal refusal) const {
  api::PeerMessage message;
  message.mutable_snapshot_ack()->set_transfer(id);
  message.mutable_snapshot_ack()->set_failed(true);
  message.mutable_snapshot_ack()->set_no_room(refusal == Refusal::kNoRoom);
  message.mutable_snapshot_ack()->set_unusable_files(refusal == Refusal::kUnusableFiles);
  context_.Send(from, message);
}

}  // namespace quorate::replica
