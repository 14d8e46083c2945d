#include "member/peer/priority.h"

namespace quorate::peer {

bool IsUrgent(const api::PeerMessage& message) {
  switch (message.body_case()) {
    case api::PeerMessage::kRaft:
      // A transferee must first receive all the entries that its leader has sent.
      return !message.raft().has_append() && !message.raft().has_take_over();
    case api::PeerMessage::kChangeRequest:
    case api::PeerMessage::kSnapshotAck:
    case api::PeerMessage::kProbe:
    case api::PeerMessage::kLeaseQuestion:
    case api::PeerMessage::kLeaseAnswer:
    case api::PeerMessage::kDigest:
      return true;
    default:
      // Bulk data, and what must stay in order with it: a removed member gets the entries, then its
      // response, then its removal notice.
      return false;
  }
}

api::PeerMessage HeartbeatOf(const api::PeerMessage& append) {
  api::PeerMessage message;
  message.set_epoch(append.epoch());
  message.mutable_raft()->set_term(append.raft().term());
  // Its previous position is zero, which matches every log.
  api::RaftMessage::Append& heartbeat = *message.mutable_raft()->mutable_append();
  heartbeat.set_commit(append.raft().append().commit());
  heartbeat.set_round(append.raft().append().round());
  heartbeat.set_wants_reply(append.raft().append().wants_reply());
  return message;
}

}  // namespace quorate::peer
