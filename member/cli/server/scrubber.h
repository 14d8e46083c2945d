#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "member/cli/config/config.h"
#include "member/common/net/event_loop.h"
#include "member/host/host.h"

namespace quorate::cli {

// Reads the member's log and state from the disk periodically, so that damage to unused data is
// found while the other members' copies are still intact. Damage stops the replica.
//
// It has its own thread, which sleeps between reads of 256 KiB, and stops after the current read.
// Create it on the loop once the replica runs. Destroy it after the loop has ended, and before the
// host.
class Scrubber {
 public:
  Scrubber(const Config& config, net::EventLoop& loop, host::Host& host);

 private:
  void Run(const std::stop_token& stop, const engine::Engine& engine);
  absl::Status Pass(const std::stop_token& stop, const engine::Engine& engine);
  absl::Status Sleep(const std::stop_token& stop, Duration time);
  absl::Status AwaitAppend(const std::stop_token& stop);
  // Runs `task` on the loop. If the replica has stopped, the scrub ends instead.
  void WithReplica(absl::AnyInvocable<void(replica::Replica&)> task);

  const Config& config_;
  net::EventLoop& loop_;
  host::Host& host_;
  const Incarnation incarnation_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool append_ended_ = false;
  std::jthread thread_;
};

}  // namespace quorate::cli
