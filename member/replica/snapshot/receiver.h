#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "member/replica/context.h"
#include "member/store/staged_store.h"

namespace quorate::replica {

// Builds the leader's snapshot next to this member's state, and then swaps it in. A crash at any
// point leaves the old state or the new state. The old store serves reads until the swap.
//
// The snapshot is the files of the leader's engine if this member can use those, and else records.
//
// If the disk has no room, the snapshot is rejected, and the leader tries again later.
class SnapshotReceiver {
 public:
  // `on_installed` is called once the context has the new store.
  SnapshotReceiver(Context& context, std::function<void()> on_installed)
      : context_(context), on_installed_(std::move(on_installed)) {}

  void Receive(MemberId from, api::PeerMessage::SnapshotChunk chunk);
  // Abandons a stalled transfer. If this member is still storing chunks, tells the sender to wait.
  void Tick();

 private:
  struct Transfer {
    MemberId from;
    uint64_t id;
    raft::Position position;
    api::TermHistory terms;
    bool files;
    Instant heard_at;
    uint64_t received = 0;
    uint64_t stored = 0;
    bool received_last = false;
    // Used only on the worker queue for snapshots.
    std::unique_ptr<engine::Replacement> replacement;
    // The same object, if the snapshot consists of records.
    store::StagedStore* staged = nullptr;
    absl::Status failure;
  };

  enum class Refusal { kOther, kNoRoom, kUnusableFiles };

  bool Admit(const api::PeerMessage::SnapshotChunk& chunk);
  bool WantsOfferedFiles(const api::PeerMessage::SnapshotChunk& chunk) const;
  bool Accept(MemberId from, const api::PeerMessage::SnapshotChunk& chunk);
  absl::Status CheckRoom(uint64_t bytes) const;
  absl::Status BeginReplacement(Transfer& transfer) const;
  absl::StatusOr<bool> Store(Transfer& transfer,
                             const api::PeerMessage::SnapshotChunk& chunk) const;
  void OnStored(bool last);
  void OnNoRoom(const absl::Status& cause);
  void OnUnusableFiles(const absl::Status& cause);
  void Install();
  void Abandon();
  void Acknowledge() const;
  void Reject(MemberId from, uint64_t id, Refusal refusal = Refusal::kOther) const;

  Context& context_;
  std::function<void()> on_installed_;
  std::shared_ptr<Transfer> transfer_;
  // Set whenever `transfer_` is. A Transfer may be destroyed on another thread.
  std::optional<TransferMeter> meter_;
  // Needed because a leader of an earlier version sends the next snapshot immediately.
  Instant reject_until_;
};

}  // namespace quorate::replica
