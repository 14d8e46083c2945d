#pragma once

#include <list>

#include "member/follow/leader/live_feed.h"
#include "member/follow/leader/promoter.h"

namespace quorate::follow {

// All that the leader does for following, in one term and while the cluster keeps its role.
// Destroying it cancels everything.
class Duties {
 public:
  // `source` is null without a live source.
  Duties(Context& context, SourceClient* source, Stragglers& stragglers);

  bool IsCurrent() const;

 private:
  bool IsFollowing() const;
  Step Feed();
  Step WatchOtherSide();
  Step Report();
  Duration CurrentLag();

  Context& context_;
  const bool following_;
  Leading leading_;
  Mirror mirror_;
  LiveFeed live_feed_;
  Promoter promoter_;
  std::list<Step> jobs_;
};

}  // namespace quorate::follow
