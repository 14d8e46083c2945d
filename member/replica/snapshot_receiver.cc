#include "member/replica/snapshot_receiver.h"

#include "member/base/hash.h"
#include "member/base/log.h"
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

bool SnapshotReceiver::Accept(MemberId from, const Chunk& chunk) {
  if (context_.store->frozen() || Term{chunk.term()} < context_.core.term()) return false;
  const raft::Position position = raft::Position::Of(chunk.position());
  if (chunk.sequence() == 0 && !context_.core.AdmitSnapshot(chunk.position(), chunk.terms()))
    return false;
  if (chunk.sequence() == 0 && position.index > context_.applied()) {
    if (transfer_) Abandon();
    transfer_ =
        std::make_shared<Transfer>(Transfer{from, chunk.transfer(), position, chunk.terms()});
  }
  return transfer_ && transfer_->id == chunk.transfer() && transfer_->received == chunk.sequence();
}

void SnapshotReceiver::Receive(MemberId from, Chunk chunk) {
  if (!Accept(from, chunk)) return Reject(from, chunk.transfer());
  ++transfer_->received;
  transfer_->heard_at = context_.now;
  const bool last = chunk.last();
  context_.Offload(
      Lane::kSnapshots,
      [this, transfer = transfer_, chunk = std::move(chunk)]() -> absl::StatusOr<bool> {
        if (!transfer->replacement) {
          QUORATE_ASSIGN_OR_RETURN(
              transfer->replacement,
              store::Successor::Begin(*context_.engine, context_.options.format));
        }
        return StoreChunk(chunk, *transfer->replacement);
      },
      [this, transfer = transfer_, last](const absl::StatusOr<bool>& intact) {
        if (!intact.ok()) return context_.fail(intact.status());
        if (transfer != transfer_) return;
        if (*intact) return OnStored(last);
        LogWarning("a snapshot arrived damaged peer={:x}", Raw(transfer->from));
        Reject(transfer->from, transfer->id);
        Abandon();
      });
}

void SnapshotReceiver::OnStored(bool last) {
  transfer_->heard_at = context_.now;
  if (!last) {
    ++transfer_->stored;
    return Acknowledge();
  }
  // Appends may have overtaken the snapshot, and the state must never go back.
  if (transfer_->position.index > context_.applied()) return Install();
  Reject(transfer_->from, transfer_->id);
  Abandon();
}

// Deleting a large file and freeing its index would hold up the loop.
void SnapshotReceiver::Abandon() {
  context_.environment.executor.Offload(
      Lane::kSnapshots, [transfer = std::move(transfer_)] { transfer->replacement.reset(); },
      [] {});
}

void SnapshotReceiver::Install() {
  using NewStore = absl::StatusOr<std::unique_ptr<store::Store>>;
  context_.store->Freeze();
  context_.Offload(
      Lane::kSnapshots,
      [transfer = transfer_]() -> NewStore {
        QUORATE_RETURN_IF_ERROR(transfer->replacement->Install());
        return transfer->replacement->TakeStore();
      },
      [this](NewStore store) {
        if (!store.ok()) return context_.fail(store.status());
        if (raft::Position::Of((*store)->applied()) != transfer_->position) {
          return context_.fail(
              absl::DataLossError("a snapshot does not end where its sender said"));
        }
        context_.store = *std::move(store);
        context_.core.Restore(transfer_->position, context_.store->configuration(),
                              transfer_->terms);
        LogInfo("installed a snapshot index={}", Raw(context_.applied()));
        ++transfer_->stored;
        Acknowledge();
        transfer_.reset();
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

void SnapshotReceiver::Reject(MemberId from, uint64_t id) const {
  api::PeerMessage message;
  message.mutable_snapshot_ack()->set_transfer(id);
  message.mutable_snapshot_ack()->set_failed(true);
  context_.Send(from, message);
}

}  // namespace quorate::replica
