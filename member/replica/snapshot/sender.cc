#include "member/replica/snapshot/sender.h"

#include <algorithm>

#include "member/common/base/check.h"
#include "member/common/base/hash.h"
#include "member/common/base/log.h"
#include "member/replica/snapshot/source.h"

namespace quorate::replica {
namespace {

constexpr uint64_t kChunksInFlight = 4;
// At full speed, files would take the disk and the network from the writes of a busy cluster.
constexpr int64_t kBusyEntriesPerSecond = 500;
constexpr int64_t kFileBytesPerSecondIfBusy = 64 << 20;
constexpr Duration kOneSecond = std::chrono::seconds(1);
// Pinned files that take less than this, plus a sixteenth of the snapshot, are not worth a new
// start.
constexpr uint64_t kTolerablePinnedBytes = 1 << 20;

}  // namespace

void SnapshotSender::Tick() {
  const auto entries = static_cast<int64_t>(context_.applied() - applied_);
  applied_ = context_.applied();
  busy_ = entries > kBusyEntriesPerSecond * context_.options.tick_interval() / kOneSecond;

  const raft::Leadership* leadership = context_.core.leadership();
  // Never copy a state that is known to be corrupted: the copies could outvote the correct state.
  if (leadership == nullptr ||
      context_.store->alarms().Names(etcdserverpb::CORRUPT, context_.self)) {
    while (!transfers_.empty()) Abandon(transfers_.begin()->first);
    return records_only_.clear();
  }
  std::erase_if(retry_at_, [this](const auto& peer) { return context_.now >= peer.second; });
  std::set<MemberId> unwanted;
  for (const auto& [peer, transfer] : transfers_) unwanted.insert(peer);
  for (const raft::PeerView& peer : leadership->Peers()) {
    if (const auto found = transfers_.find(peer.id); found != transfers_.end()) {
      Transfer& transfer = found->second;
      // The peer has nothing to answer while the files are pinned.
      if (transfer.phase == Phase::kPinning && peer.active) transfer.heard_at = context_.now;
      const bool stalled = context_.now - transfer.heard_at > context_.options.snapshot_timeout();
      const bool wanted = peer.stored < LogIndex{transfer.position.index()};
      if (!wanted || stalled || transfer.term != context_.core.term()) continue;
      unwanted.erase(peer.id);
      Advance(peer.id, transfer);
    } else if (peer.needs_snapshot && !retry_at_.contains(peer.id)) {
      Start(peer.id);
    }
  }
  for (const MemberId peer : unwanted) Abandon(peer);
}

void SnapshotSender::Start(MemberId peer) {
  LogInfo("sending a snapshot peer={:x} index={} name={}", Raw(peer), Raw(context_.applied()),
          context_.NameOf(peer));
  Transfer started{
      context_.environment.random.Next(),
      context_.core.term(),
      context_.store->applied(),
      std::make_shared<SnapshotSource>(context_.revocable_views.Add(context_.store->View())),
      context_.now,
      TransferMeter(context_.stats.snapshots_to[peer], context_.now)};
  Transfer& transfer = transfers_.emplace(peer, std::move(started)).first->second;
  transfer.total_bytes = context_.store->bytes() + context_.store->backlog().own_bytes();
  if (context_.options.format < 2 || records_only_.contains(peer)) return ReadNext(peer, transfer);

  // To a member that knows nothing of files, the offer is a chunk of no records.
  transfer.phase = Phase::kOffering;
  api::PeerMessage offer;
  offer.mutable_snapshot_chunk()->set_checksum(Checksum(""));
  offer.mutable_snapshot_chunk()->set_offered_file_format(context_.engine->FileFormat());
  Send(peer, transfer, offer);
}

void SnapshotSender::Advance(MemberId peer, Transfer& transfer) {
  if (transfer.phase != Phase::kFiles) return;
  ReadNext(peer, transfer);
  if (!transfer.releasing && context_.now >= transfer.release_at) ReleaseFiles(peer, transfer);
}

// A flush may wait for room, and must not hold up the other transfers meanwhile.
void SnapshotSender::FlushAndPin(MemberId peer, Transfer& transfer) {
  transfer.phase = Phase::kPinning;
  transfer.id = context_.environment.random.Next();
  transfer.source = std::make_shared<SnapshotSource>();
  transfer.sent = 0;
  context_.OffloadDropIfHalted(
      WorkerQueue::kState, [this] { return context_.engine->Flush(); },
      [this, peer, id = transfer.id](const absl::Status& flushed) {
        if (!flushed.ok()) return context_.fail(flushed);
        if (const Transfer* current = Find(peer, id)) Pin(peer, *current);
      });
}

void SnapshotSender::Pin(MemberId peer, const Transfer& transfer) {
  context_.OffloadDropIfHalted(
      WorkerQueue::kSnapshots,
      [this, source = transfer.source, flushed = transfer.position.index()] {
        return source->Pin(*context_.engine, flushed);
      },
      [this, peer, id = transfer.id](const absl::StatusOr<SnapshotSource::Extent>& extent) {
        if (absl::IsDataLoss(extent.status())) return context_.fail(extent.status());
        Transfer* current = Find(peer, id);
        if (current == nullptr) return;
        if (!extent.ok()) return GiveUpFiles(peer, extent.status());
        current->phase = Phase::kFiles;
        current->position = extent->position;
        current->total_bytes = extent->bytes;
        ReadNext(peer, *current);
      });
}

void SnapshotSender::ReadNext(MemberId peer, Transfer& transfer) {
  if (transfer.reading || transfer.read_last ||
      transfer.sent - transfer.stored >= kChunksInFlight) {
    return;
  }
  const uint64_t bytes = context_.options.snapshot_chunk_bytes;
  const bool files = transfer.phase == Phase::kFiles;
  if (files && busy_) {
    if (context_.now < transfer.read_at) return;
    // A read that is due may have waited for a tick, and the next reads make up for that.
    transfer.read_at = std::max(transfer.read_at, context_.now - context_.options.tick_interval()) +
                       kOneSecond * static_cast<int64_t>(bytes) / kFileBytesPerSecondIfBusy;
  }
  transfer.reading = true;
  context_.OffloadDropIfHalted(
      WorkerQueue::kSnapshots, [source = transfer.source, bytes] { return source->Read(bytes); },
      [this, peer, files, id = transfer.id](absl::StatusOr<api::PeerMessage> message) {
        const absl::Status& read = message.status();
        // A view is Unavailable once it is revoked.
        const bool harmless = files ? !absl::IsDataLoss(read) : absl::IsUnavailable(read);
        if (!read.ok() && !harmless) return context_.fail(read);
        Transfer* current = Find(peer, id);
        if (current == nullptr) return;
        if (!read.ok()) return files ? GiveUpFiles(peer, read) : Abandon(peer);
        Send(peer, *current, *message);
        current->reading = false;
        ReadNext(peer, *current);
      });
}

void SnapshotSender::Send(MemberId peer, Transfer& transfer, api::PeerMessage& message) {
  QUORATE_CHECK(transfer.sent - transfer.stored < kChunksInFlight,
                "a snapshot exceeds its send window: sent={} stored={}", transfer.sent,
                transfer.stored);
  api::PeerMessage::SnapshotChunk& chunk = *message.mutable_snapshot_chunk();
  chunk.set_transfer(transfer.id);
  chunk.set_term(Raw(transfer.term));
  *chunk.mutable_position() = transfer.position;
  if (transfer.sent == 0) {
    chunk.set_total_bytes(transfer.total_bytes);
    *chunk.mutable_terms() = context_.core.log().terms();
  }
  chunk.set_sequence(transfer.sent++);
  transfer.read_last = chunk.last();
  context_.Send(peer, message);
}

void SnapshotSender::ReleaseFiles(MemberId peer, Transfer& transfer) {
  transfer.releasing = true;
  context_.OffloadDropIfHalted(
      WorkerQueue::kSnapshots,
      [source = transfer.source, offset = transfer.stored * context_.options.snapshot_chunk_bytes] {
        return source->files()->Release(offset);
      },
      [this, peer, id = transfer.id](uint64_t unused) {
        Transfer* current = Find(peer, id);
        if (current == nullptr) return;
        current->releasing = false;
        current->release_at = context_.now + context_.options.election_timeout / 2;
        const uint64_t tolerable =
            kTolerablePinnedBytes + (context_.space.full ? 0 : current->total_bytes / 16);
        // A view keeps only deleted records, and not the files that compactions merely rewrite.
        if (context_.space.tight && !current->read_last && unused > tolerable) {
          GiveUpFiles(peer, absl::ResourceExhaustedError(fmt::format(
                                "they keep {} bytes in use on a nearly full disk", unused)));
        }
      });
}

// The file that the peer has refused is among those that are not released yet.
void SnapshotSender::VerifyFiles(MemberId peer, const Transfer& transfer) {
  context_.OffloadDropIfHalted(
      WorkerQueue::kSnapshots, [source = transfer.source] { return source->files()->Verify(); },
      [this](const absl::Status& verified) {
        if (absl::IsDataLoss(verified)) context_.fail(verified);
      });
  GiveUpFiles(peer, absl::FailedPreconditionError("the peer cannot use them"));
}

void SnapshotSender::GiveUpFiles(MemberId peer, const absl::Status& cause) {
  LogWarning("cannot send a snapshot as files, will send records peer={:x} cause={}", Raw(peer),
             Message(cause));
  records_only_.insert(peer);
  Abandon(peer);
}

void SnapshotSender::Receive(MemberId from, const api::PeerMessage::SnapshotAck& ack) {
  Transfer* transfer = Find(from, ack.transfer());
  if (transfer == nullptr || transfer->phase == Phase::kPinning) return;
  if (ack.no_room()) retry_at_[from] = context_.now + context_.options.snapshot_timeout();
  if (ack.unusable_files() && transfer->phase == Phase::kFiles) return VerifyFiles(from, *transfer);
  raft::Leadership* leadership = context_.core.leadership();
  if (ack.failed() || leadership == nullptr || transfer->term != context_.core.term()) {
    return Abandon(from);
  }
  transfer->heard_at = context_.now;
  if (transfer->phase == Phase::kOffering) {
    if (ack.wants_files()) return FlushAndPin(from, *transfer);
    transfer->phase = Phase::kRecords;
  }
  transfer->stored = std::clamp(ack.stored(), transfer->stored, transfer->sent);
  if (!transfer->read_last || transfer->stored < transfer->sent) return ReadNext(from, *transfer);
  transfer->meter.Succeed(context_.now);
  leadership->OnSnapshotStored(from, LogIndex{transfer->position.index()});
  records_only_.erase(from);
  Abandon(from);
}

// Deleting large files would block the event loop.
void SnapshotSender::Abandon(MemberId peer) {
  auto ended = transfers_.extract(peer);
  if (!ended) return;
  context_.environment.executor.Offload(
      WorkerQueue::kSnapshots, [source = std::move(ended.mapped().source)] { source->Close(); },
      [] {});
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
