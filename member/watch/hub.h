#pragma once

#include <list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/api/header.pb.h"
#include "member/replica/replica.h"
#include "member/watch/catch_up.h"
#include "member/watch/history_pages.h"
#include "member/watch/watcher_index.h"

namespace quorate::watch {

// Observes a replica, and sends its changes to the watchers of all sessions. It has no sockets. Use
// it from the event loop, and destroy it after its sessions and after the loop has ended.
//
// A live watcher gets one response for each revision, when the revision is applied. If its stream
// is congested, the hub does not wait: the watcher falls behind, and CatchUp takes over. Watchers
// also fall behind if serving them would block the loop for long.
class Hub final : private replica::Replica::Observer {
 public:
  // A watcher that asks for fragments gets responses below `fragment_bytes`, where it can.
  // A revision whose events take over `max_unsplit_bytes` is sent as a LargeResponse.
  Hub(replica::Replica& replica, ClusterId cluster, size_t fragment_bytes,
      size_t max_unsplit_bytes = SIZE_MAX);
  ~Hub() override;

  replica::Replica& replica() const { return replica_; }
  etcdserverpb::ResponseHeader Header(Revision revision) const;

  size_t session_count() const { return sessions_.size(); }
  size_t watcher_count() const { return watcher_count_; }
  size_t behind_count() const { return catch_up_.size(); }
  // Gives `visit` each watcher that is behind, and by how many revisions.
  void VisitBehind(absl::FunctionRef<void(const Watcher&, Revision)> visit) const;

 private:
  friend class Session;
  using Events = std::span<const store::Event>;

  const store::Store& store() const { return replica_.store(); }
  void Add(Watcher& watcher);
  void Remove(Watcher& watcher);
  std::string_view EncodedHeader(Revision revision);

  void OnApplied() override;
  void OnSnapshot() override;
  void OnHalt() override;

  void CheckPermissions();
  void Publish(Events events);
  void Deliver(WatcherIndex::Group& group, HistoryPage& page, Events events);
  bool ReadPrevious(const std::vector<size_t>& positions, HistoryPage& page, Events events);
  void LeaveToCatchUp(WatcherIndex::Group& group, Revision revision);
  void FallBehind(Watcher& watcher, Revision next);
  void DropPages();
  // Call it when a reference to a page has been released.
  void DropPagesLater();
  void NotifyProgressLater();

  replica::Replica& replica_;
  const ClusterId cluster_;
  const size_t fragment_bytes_;
  const size_t max_unsplit_bytes_;
  std::list<Session*> sessions_;
  size_t watcher_count_ = 0;
  size_t weight_ = 0;
  WatcherIndex index_;
  PageCache pages_;
  CatchUp catch_up_;
  // The revision that live watchers have been sent, and the auth state at their last permission
  // check.
  Revision revision_;
  std::pair<bool, uint64_t> auth_version_;
  // How many more replaced values, and bytes of them, this batch may read on the loop.
  size_t reads_left_ = 0;
  size_t read_bytes_left_ = 0;
  // How many more times this batch may match an event with a range, or a revision with a watcher.
  int64_t matches_left_ = 0;
  std::vector<Watcher*> falling_behind_;
  std::string header_;
  std::pair<Revision, Term> header_for_;
  bool halted_ = false;
};

}  // namespace quorate::watch
