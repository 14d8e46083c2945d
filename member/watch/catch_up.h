#pragma once

#include <list>
#include <memory>
#include <vector>

#include "member/watch/history_pages.h"
#include "member/watch/watcher_index.h"

namespace quorate::replica {
class Replica;
}  // namespace quorate::replica

namespace quorate::watch {

// The watchers of one session that are behind. They are served round-robin.
struct WatchersBehind {
  std::list<Watcher*> watchers;
  // The queue of CatchUp that this list is in, if any, and its position there.
  std::list<WatchersBehind*>* queue = nullptr;
  std::list<WatchersBehind*>::iterator list_position;
};

// Sends history to watchers, as fast as their streams accept it, until they are live again.
//
// No events are queued for a watcher that is behind: it only has its next revision. History that is
// not cached is read in a worker queue, one page at a time for the whole member. Sessions take
// turns.
class CatchUp {
 public:
  // The references must outlive this object. No task of the replica's executor may run after it is
  // destroyed.
  CatchUp(replica::Replica& replica, WatcherIndex& index, PageCache& pages)
      : replica_(replica), index_(index), pages_(pages) {}

  // How many watchers are behind.
  size_t size() const { return size_; }
  void Add(Watcher& watcher);
  void Remove(Watcher& watcher);
  // The session's stream may have room again.
  void Wake(WatchersBehind& behind);
  // Nothing is served while a standby copies its source. Call this afterwards.
  void Resume() { RunLater(); }

  // The store may not be read any more.
  void Halt() { halted_ = true; }

 private:
  void Enqueue(WatchersBehind& behind, std::list<WatchersBehind*>& queue, bool first);
  void Dequeue(WatchersBehind& behind);
  void RunLater();
  void Run();
  int Serve(WatchersBehind& behind, bool has_turn);
  bool Step(Watcher& watcher, bool may_read);
  void SkipAhead(Watcher& watcher) const;
  bool SendFromHistory(Watcher& watcher, bool may_read);
  void ReadPage(Revision first);
  void ReadPrevious(const std::shared_ptr<HistoryPage>& page, const std::vector<size_t>& positions);
  void Read(absl::AnyInvocable<absl::Status(const engine::Reader&)> work,
            absl::AnyInvocable<void()> then);

  replica::Replica& replica_;
  WatcherIndex& index_;
  PageCache& pages_;
  // A list in neither queue is empty, or its stream is congested.
  std::list<WatchersBehind*> ready_;
  // These need a read from the engine. The read in progress is for the first of them.
  std::list<WatchersBehind*> waiting_;
  size_t size_ = 0;
  // The number of events in the pages that this run has searched.
  size_t events_searched_ = 0;
  bool reading_ = false;
  bool run_due_ = false;
  bool halted_ = false;
};

}  // namespace quorate::watch
