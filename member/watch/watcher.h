#pragma once

#include <list>
#include <string>

#include "member/common/etcd/key_range.h"
#include "member/common/etcd/watch_encoding.h"
#include "member/common/etcd/watch_protocol.h"

namespace quorate::watch {

class Session;
using etcd::Revision;

struct Watcher {
  enum class State {
    // Up to date. The watcher is in the WatcherIndex, and gets changes as they are applied.
    kLive,
    // CatchUp sends it events from history.
    kBehind,
    // The client was told that the history is compacted. The watcher only keeps its id in use.
    kCompacted,
  };

  etcd::KeyRange range() const { return etcd::KeyRange(key, range_end); }
  size_t weight() const { return etcd::WatcherWeight(key, range_end); }

  Session* session = nullptr;
  int64_t id = 0;
  std::string key;
  std::string range_end;
  // The start revision in the client's request.
  Revision start = 0;
  // No earlier event may be sent. It does not advance while the watcher is live.
  Revision next = 0;
  // Events or progress have told the client that it has everything up to this revision.
  Revision sent_through = 0;
  State state = State::kLive;
  etcd::EventOptions event_options;
  bool fragment = false;
  bool progress_notify = false;
  // No events were sent since the last round of progress notifications.
  bool quiet = true;

  // The position in the index while the watcher is live, and in WatchersBehind while it is behind.
  size_t slot = 0;
  std::list<Watcher*>::iterator list_position;
};

}  // namespace quorate::watch
