// All that a replica needs of the world, so that a simulation can stand in for it.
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

namespace quorate::replica {

// Carries messages to other members. None of its calls may call back into the replica.
class Transport {
 public:
  virtual ~Transport() = default;

  // The members to keep a connection to, this one left out. Others may still dial in, and Send
  // reaches them while they are connected. What was sent to a member that is no longer listed is
  // still written out, because it may be the news of its removal.
  virtual void SetPeers(const std::vector<api::Member>& peers) = 0;

  // Never blocks. The message may be lost or overtaken, but is never delivered twice.
  virtual void Send(MemberId to, const api::PeerMessage& message) = 0;
  // The loop is about to be busy, so what has been sent should not wait for it.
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
  // What the answers that are being made count against.
  std::shared_ptr<MemoryBudget> buffers = std::make_shared<MemoryBudget>();
  // What `disk` and the engine draw on when the disk is full. Null: the disk is not watched.
  Reserve* reserve = nullptr;
};

}  // namespace quorate::replica
