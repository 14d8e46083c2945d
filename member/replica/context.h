#pragma once

#include <functional>
#include <memory>

#include "member/common/api/peer.pb.h"
#include "member/common/base/escape.h"
#include "member/raft/core.h"
#include "member/raft/membership.h"
#include "member/replica/environment.h"
#include "member/replica/options.h"
#include "member/replica/own_commands.h"
#include "member/replica/space/disk_space.h"
#include "member/replica/space/revocable_views.h"
#include "member/replica/stats.h"
#include "member/replica/wait_clock.h"
#include "member/store/store.h"

namespace quorate::replica {

// What the parts of one replica share. They use it from the event loop only.
struct Context {
  const Options& options;
  Environment& environment;
  const MemberId self;
  const std::unique_ptr<engine::Engine> engine;
  raft::Core core;
  // Replaced when a snapshot is installed, so do not keep pointers into it.
  std::unique_ptr<store::Store> store;

  // Schedules a step, which runs after the input that is ready now.
  std::function<void()> wake;
  // Stops the replica permanently, because its storage failed.
  std::function<void(const absl::Status&)> fail;

  // As of the replica's latest input or step.
  Instant now;
  bool halted = false;
  Stats stats;
  WaitClock waits;
  DiskSpace space;
  RevocableViews revocable_views;

  LogIndex applied() const { return LogIndex{store->applied().index()}; }
  bool has_leader() const { return core.leader() != MemberId{}; }
  // For the log: the member's name in quotes, which is empty until the member has started.
  std::string NameOf(MemberId id) const {
    const api::Member* member = raft::FindMember(core.log().configuration(), id);
    return Escaped(member != nullptr ? member->name() : "");
  }
  void Send(MemberId to, const api::PeerMessage& message) const {
    environment.transport.Send(to, message);
  }

  // Like quorate::Offload, but `done` is not called if the replica has halted in the meantime, and
  // a step follows `done`. It never refuses, so the caller must limit how much work it starts.
  template <typename Work, typename Then>
  void OffloadDropIfHalted(WorkerQueue queue, Work work, Then done) {
    quorate::Offload(environment.executor, queue, std::move(work),
                     [this, done = std::move(done)](auto result) mutable {
                       if (halted) return;
                       wake();
                       done(std::move(result));
                     });
  }
};

}  // namespace quorate::replica
