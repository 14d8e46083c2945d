// The clock, disk, network and threads that a replica uses. A simulation provides its own.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "member/common/base/clock.h"
#include "member/common/base/disk.h"
#include "member/common/base/executor.h"
#include "member/common/base/ids.h"
#include "member/common/base/memory_budget.h"
#include "member/common/base/random.h"
#include "member/common/base/reserve.h"
#include "member/engine/engine.h"

namespace quorate::api {
class Member;
class PeerMessage;
}  // namespace quorate::api

namespace quorate::store {
struct AppliedCommand;
}

namespace quorate::replica {

class Source;

// Carries messages to other members. None of its calls may call back into the replica.
class Transport {
 public:
  virtual ~Transport() = default;

  // Sets the other members to keep a connection to. Unlisted members may still connect, and Send
  // reaches them while they are connected. Messages that were sent to a member which is no longer
  // listed are still written out, because one may be its removal notice.
  virtual void SetPeers(const std::vector<api::Member>& peers) = 0;

  // Never blocks. The message may be lost or overtaken, but is never delivered twice.
  virtual void Send(MemberId to, const api::PeerMessage& message) = 0;
  // Writes out the queued messages now, because the event loop is about to be busy.
  virtual void SendNow() {}
};

struct Environment {
  Clock& clock;
  Disk& disk;
  Executor& executor;
  Random& random;
  Transport& transport;
  // Opens the engine in a directory, and creates it there if `create` is set.
  std::function<absl::StatusOr<std::unique_ptr<engine::Engine>>(const std::string& directory,
                                                                bool create)>
      open_engine;
  // The memory budget for the responses that are being built.
  std::shared_ptr<MemoryBudget> buffers = std::make_shared<MemoryBudget>();
  // The space that `disk` and the engine use when the disk is full. If null, free space is not
  // monitored.
  Reserve* reserve = nullptr;
  // These stand in for `disk` and `reserve` in Options::wal_dir, which may fill separately.
  Disk* wal_dir_disk = nullptr;
  Reserve* wal_dir_reserve = nullptr;

  // Null in a process that cannot follow.
  Source* source = nullptr;
  // If set, it is told of each command that takes effect, also when a start repeats the log.
  std::function<void(const store::AppliedCommand&)> witness = nullptr;

  Disk& log_disk() const { return wal_dir_disk != nullptr ? *wal_dir_disk : disk; }
};

}  // namespace quorate::replica
