#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "member/replica/context.h"

namespace quorate::replica {

class SnapshotSource;

// Streams the leader's state to members that need entries which the log no longer holds.
//
// The sender first offers the engine's files. A member that does not ask for them gets the records
// of a view, and so does a member with which files have failed. Either is read on a worker queue,
// and sent in checksummed chunks, a few at a time. A transfer that fails or stalls starts again.
class SnapshotSender {
 public:
  explicit SnapshotSender(Context& context) : context_(context) {}

  // Starts, paces and abandons transfers.
  void Tick();
  void Receive(MemberId from, const api::PeerMessage::SnapshotAck& ack);
  void Abandon(MemberId peer);

  // The index of the oldest snapshot that is being sent.
  std::optional<LogIndex> Oldest() const;

 private:
  enum class Phase { kOffering, kPinning, kFiles, kRecords };

  struct Transfer {
    uint64_t id;
    Term term;
    api::Position position;
    std::shared_ptr<SnapshotSource> source;
    Instant heard_at;
    TransferMeter meter;
    Phase phase = Phase::kRecords;
    uint64_t total_bytes = 0;
    bool reading = false;
    bool read_last = false;
    uint64_t sent = 0;
    uint64_t stored = 0;
    // Only for files.
    Instant read_at{};
    Instant release_at{};
    bool releasing = false;
  };

  Transfer* Find(MemberId peer, uint64_t id);
  void Start(MemberId peer);
  void Advance(MemberId peer, Transfer& transfer);
  void FlushAndPin(MemberId peer, Transfer& transfer);
  void Pin(MemberId peer, const Transfer& transfer);
  void ReadNext(MemberId peer, Transfer& transfer);
  void Send(MemberId peer, Transfer& transfer, api::PeerMessage& message);
  void ReleaseFiles(MemberId peer, Transfer& transfer);
  void VerifyFiles(MemberId peer, const Transfer& transfer);
  void GiveUpFiles(MemberId peer, const absl::Status& cause);

  Context& context_;
  std::map<MemberId, Transfer> transfers_;
  // The peers whose disks had no room, and when to try them again.
  std::map<MemberId, Instant> retry_at_;
  // The peers with which files have failed since their last snapshot.
  std::set<MemberId> records_only_;
  // The applied index at the last tick, and whether clients wrote much before that tick.
  LogIndex applied_{};
  bool busy_ = false;
};

}  // namespace quorate::replica
