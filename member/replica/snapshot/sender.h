#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "member/replica/context.h"

namespace quorate::replica {

// Streams the leader's state to members that need entries which the log no longer holds.
//
// A snapshot is a view of the engine. It is read on a worker queue, and sent in checksummed chunks,
// a few at a time. A transfer that fails or stalls starts again from a new view.
class SnapshotSender {
 public:
  explicit SnapshotSender(Context& context) : context_(context) {}

  // Starts and abandons transfers.
  void Tick();
  void Receive(MemberId from, const api::PeerMessage::SnapshotAck& ack);
  void Abandon(MemberId peer) { transfers_.erase(peer); }

  // The index of the oldest snapshot that is being sent.
  std::optional<LogIndex> Oldest() const;

 private:
  struct Transfer {
    uint64_t id;
    Term term;
    api::Position position;
    std::shared_ptr<const engine::Reader> view;
    Instant heard_at;
    TransferMeter meter;
    uint64_t total_bytes = 0;
    // The key at which the next chunk starts. Unset once the last chunk has been read.
    std::optional<std::string> cursor = "";
    bool reading = false;
    uint64_t sent = 0;
    uint64_t stored = 0;
  };

  Transfer* Find(MemberId peer, uint64_t id);
  void ReadNext(MemberId peer, Transfer& transfer);

  Context& context_;
  std::map<MemberId, Transfer> transfers_;
  // The peers whose disks had no room, and when to try them again.
  std::map<MemberId, Instant> retry_at_;
};

}  // namespace quorate::replica
