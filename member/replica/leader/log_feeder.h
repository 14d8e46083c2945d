#pragma once

#include <map>

#include "member/replica/context.h"
#include "member/wal/wal.h"

namespace quorate::replica {

// Reads entries from the leader's WAL, for members that need entries which have left memory.
//
// It reads one segment at a time, on a worker queue that never syncs the log. Damage stops the
// member.
class LogFeeder {
 public:
  LogFeeder(Context& context, wal::Wal& wal) : context_(context), wal_(wal) {}

  // Starts the next read, if a member needs one and none is in progress.
  void Advance();

 private:
  void Read(MemberId peer, LogIndex from);

  Context& context_;
  wal::Wal& wal_;
  bool reading_ = false;
  // When the last read for each member began.
  std::map<MemberId, Instant> read_at_;
};

}  // namespace quorate::replica
