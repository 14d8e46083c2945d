#pragma once

#include "member/follow/leader/event_records.h"
#include "member/follow/leader/leading.h"
#include "member/follow/leader/spool.h"
#include "member/follow/leader/watch_lanes.h"

namespace quorate::follow {

// A watch on all keys of a live source. It collects changes from the moment that it is made.
class ChangeStream {
 public:
  ChangeStream(Leading& leading, Revision first);

  // Whether Take has something to give.
  bool ready() const { return !spool_.empty() || records_.bytes() > 0 || !ended_.ok(); }

  // The next whole revisions. After the last, the reason why the watch has ended.
  Fetch<api::SourceChanges> Take();

 private:
  void OnMessage(std::string_view bytes);
  void SendRequests();
  void End(const absl::Status& cause);
  Step PaceSource();

  Context& context_;
  EventRecords records_;
  WatchLanes lanes_;
  Spool spool_;
  absl::Status ended_;
  std::unique_ptr<proxy::Upstream::Stream> stream_;
  const Step pacing_;
};

}  // namespace quorate::follow
