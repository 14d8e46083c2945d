#include "member/replica/snapshot/sender.h"

#include <algorithm>

#include "member/common/base/check.h"
#include "member/common/base/hash.h"
#include "member/common/base/log.h"
#include "member/store/records.h"

namespace quorate::replica {
namespace {

constexpr uint64_t kChunksInFlight = 4;

struct OutgoingChunk {
  api::PeerMessage message;
  std::optional<std::string> next;
};

absl::StatusOr<OutgoingChunk> ReadChunk(const engine::Reader& view, const std::string& start,
                                        uint64_t max_bytes) {
  QUORATE_ASSIGN_OR_RETURN(store::RecordRun run, store::ReadRecords(view, start, max_bytes));
  OutgoingChunk outgoing{.next = std::move(run.next)};
  api::PeerMessage::SnapshotChunk& chunk = *outgoing.message.mutable_snapshot_chunk();
  chunk.set_records(std::move(run.encoded));
  chunk.set_checksum(Checksum(chunk.records()));
  chunk.set_last(!outgoing.next);
  return outgoing;
}

}  // namespace

void SnapshotSender::Tick() {
  const raft::Leadership* leadership = context_.core.leadership();
  // Never copy a state that is known to be corrupted: the copies could outvote the correct state.
  if (leadership == nullptr ||
      context_.store->alarms().Names(etcdserverpb::CORRUPT, context_.self)) {
    return transfers_.clear();
  }
  std::erase_if(retry_at_, [this](const auto& peer) { return context_.now >= peer.second; });
  std::map<MemberId, Transfer> earlier = std::exchange(transfers_, {});
  for (const raft::PeerView& peer : leadership->Peers()) {
    if (auto kept = earlier.extract(peer.id)) {
      const Transfer& transfer = kept.mapped();
      const bool stalled = context_.now - transfer.heard_at > context_.options.snapshot_timeout();
      const bool wanted = peer.stored < LogIndex{transfer.position.index()};
      if (wanted && !stalled && transfer.term == context_.core.term()) {
        transfers_.insert(std::move(kept));
      }
    } else if (peer.needs_snapshot && !retry_at_.contains(peer.id)) {
      LogInfo("sending a snapshot peer={:x} index={}", Raw(peer.id), Raw(context_.applied()));
      Transfer transfer{context_.environment.random.Next(),
                        context_.core.term(),
                        context_.store->applied(),
                        context_.revocable_views.Add(context_.store->View()),
                        context_.now,
                        TransferMeter(context_.stats.snapshots_to[peer.id], context_.now)};
      transfer.total_bytes = context_.store->bytes() + context_.store->backlog().own_bytes();
      ReadNext(peer.id, transfers_.emplace(peer.id, std::move(transfer)).first->second);
    }
  }
}

void SnapshotSender::ReadNext(MemberId peer, Transfer& transfer) {
  if (transfer.reading || !transfer.cursor || transfer.sent - transfer.stored >= kChunksInFlight) {
    return;
  }
  transfer.reading = true;
  context_.OffloadDropIfHalted(
      WorkerQueue::kSnapshots,
      [view = transfer.view, start = *transfer.cursor,
       bytes = context_.options.snapshot_chunk_bytes] { return ReadChunk(*view, start, bytes); },
      [this, peer, id = transfer.id](absl::StatusOr<OutgoingChunk> outgoing) {
        const bool revoked = absl::IsUnavailable(outgoing.status());
        if (!outgoing.ok() && !revoked) return context_.fail(outgoing.status());
        Transfer* current = Find(peer, id);
        if (current == nullptr) return;
        if (revoked) return Abandon(peer);
        api::PeerMessage::SnapshotChunk& chunk = *outgoing->message.mutable_snapshot_chunk();
        chunk.set_total_bytes(std::exchange(current->total_bytes, 0));
        chunk.set_transfer(id);
        chunk.set_term(Raw(current->term));
        *chunk.mutable_position() = current->position;
        if (current->sent == 0) *chunk.mutable_terms() = context_.core.log().terms();
        QUORATE_CHECK(current->sent - current->stored < kChunksInFlight,
                      "a snapshot exceeds its send window: sent={} stored={}", current->sent,
                      current->stored);
        chunk.set_sequence(current->sent++);
        context_.Send(peer, outgoing->message);
        current->cursor = std::move(outgoing->next);
        current->reading = false;
        ReadNext(peer, *current);
      });
}

void SnapshotSender::Receive(MemberId from, const api::PeerMessage::SnapshotAck& ack) {
  Transfer* transfer = Find(from, ack.transfer());
  if (transfer == nullptr) return;
  if (ack.no_room()) retry_at_[from] = context_.now + context_.options.snapshot_timeout();
  raft::Leadership* leadership = context_.core.leadership();
  if (ack.failed() || leadership == nullptr || transfer->term != context_.core.term()) {
    return Abandon(from);
  }
  transfer->heard_at = context_.now;
  transfer->stored = std::clamp(ack.stored(), transfer->stored, transfer->sent);
  if (transfer->cursor || transfer->stored < transfer->sent) return ReadNext(from, *transfer);
  transfer->meter.Succeed(context_.now);
  leadership->OnSnapshotStored(from, LogIndex{transfer->position.index()});
  Abandon(from);
}

SnapshotSender::Transfer* SnapshotSender::Find(MemberId peer, uint64_t id) {
  const auto found = transfers_.find(peer);
  return found != transfers_.end() && found->second.id == id ? &found->second : nullptr;
}

std::optional<LogIndex> SnapshotSender::Oldest() const {
  std::optional<LogIndex> oldest;
  for (const auto& [peer, transfer] : transfers_) {
    const LogIndex index{transfer.position.index()};
    oldest = std::min(index, oldest.value_or(index));
  }
  return oldest;
}

}  // namespace quorate::replica
