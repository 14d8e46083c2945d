// Values that pass in and out of the Raft core.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "member/common/api/raft.pb.h"
#include "member/common/base/clock.h"
#include "member/common/base/ids.h"

namespace quorate::raft {

// Names one entry of the log, wherever it is stored.
struct Position {
  LogIndex index{};
  Term term{};

  // From an api::Position or an api::Entry.
  static Position Of(const auto& message) {
    return {LogIndex{message.index()}, Term{message.term()}};
  }
  void CopyTo(api::Position& message) const {
    message.set_index(Raw(index));
    message.set_term(Raw(term));
  }
  bool operator==(const Position&) const = default;

  // Whether a log that ends here is at least as up to date as one that ends at `other`.
  bool Covers(Position other) const {
    return term != other.term ? term > other.term : index >= other.index;
  }
};

struct Settings {
  MemberId self{};
  Duration heartbeat_interval;
  // A follower campaigns after one to two times this duration without a leader.
  Duration election_timeout;
  int max_learners = 1;
  // How many committed entries a learner may have left to apply when it is promoted.
  uint64_t promotion_lag = 1000;
  uint64_t max_append_bytes = 1 << 20;
  // The most that may be sent to one follower and not yet be acknowledged.
  uint64_t max_inflight_bytes = 8 << 20;
  // A follower whose log in memory is this large acknowledges no more entries until it has applied
  // the committed ones. The leader's window then fills, and it stops sending.
  uint64_t max_follower_log_bytes = 32 << 20;
};

// Which of the entries that have left memory the driver can read from its disk.
struct DiskLog {
  LogIndex first = LogIndex{UINT64_MAX};
  // A member that was away, and lacks an earlier entry, gets a snapshot because that costs less.
  LogIndex worthwhile = LogIndex{UINT64_MAX};
};

struct Envelope {
  MemberId to;
  api::RaftMessage message;
};

// Once `index` is applied, the state shows every write that was acknowledged before read `id`
// was requested.
struct ConfirmedRead {
  uint64_t id;
  LogIndex index;
};

struct Output {
  std::vector<Envelope> messages;
  std::vector<ConfirmedRead> reads;

  // Adds an empty message, to be filled in before the next call.
  api::RaftMessage& Send(MemberId to, Term term) {
    api::RaftMessage& message = messages.emplace_back(Envelope{to, {}}).message;
    message.set_term(Raw(term));
    return message;
  }
};

// What a leader knows of another member.
struct PeerView {
  MemberId id{};
  LogIndex stored{};
  LogIndex applied{};
  Duration silence{};
  // The member responded within the last election timeout, and is still connected.
  bool active = false;
  bool serving = false;
  bool caught_up = false;
  // The member is active, and the leader's log will not bring it up to date.
  bool needs_snapshot = false;
  // The first entry that the member may still be sent. Unset if only a snapshot can help it.
  std::optional<LogIndex> needs_from;
  // Set if the driver should read entries from its disk, from this index on.
  std::optional<LogIndex> read_from;
  bool avoid_as_leader = false;
  // The member acknowledged the entries up to this index in this term, and later lacked them.
  LogIndex lost{};
};

}  // namespace quorate::raft
