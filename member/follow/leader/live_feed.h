#pragma once

#include "member/follow/leader/change_stream.h"
#include "member/follow/leader/mirror.h"
#include "member/follow/leader/source_check.h"

namespace quorate::follow {

// Keeps a standby up to date with an etcd or a Quorate, through etcd's API.
class LiveFeed {
 public:
  LiveFeed(Leading& leading, Mirror& mirror)
      : leading_(leading), context_(leading.context), mirror_(mirror) {}

  // Connects, copies the source if `copy` is set or the standby has no copy, and then commits each
  // change. It ends only with an error.
  Step Follow(bool copy);

 private:
  Fetch<SourceInfo> Connect(bool copy);
  Step ProveUnlessCompacted();
  bool MayHaveBeenRestored();
  Step Reconcile();
  Step Receive(ChangeStream& stream, bool from_quorate);

  Step PollRevision();
  Step PollLeases();
  Step PollAccess(bool from_quorate);
  Step PollRest();
  Step LiftLateFence();
  Step ProveRegularly();

  // What is polled must wait while the source may be fenced.
  Step Rest(Duration pause);

  Leading& leading_;
  Context& context_;
  Mirror& mirror_;
  Instant next_proof_;
};

}  // namespace quorate::follow
