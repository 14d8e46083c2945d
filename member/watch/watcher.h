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
    // It has been sent all that there is. It is in the WatcherIndex, and gets changes as they come.
    kLive,
    // CatchUp feeds it from history.
    kBehind,
    // It has been told that its history is gone, and only keeps its id taken.
    kCompacted,
  };

  etcd::KeyRange range() const { return etcd::KeyRange(key, range_end); }
  size_t weight() const { return etcd::WatcherWeight(key, range_end); }

  Session* session = nullptr;
  int64_t id = 0;
  std::string key;
  std::string range_end;
  // As the client gave it.
  Revision start = 0;
  // Nothing earlier may be sent. It stands still while the watcher is live.
  Revision next = 0;
  // Events or progress have told the client that it has everything up to this revision.
  Revision sent_through = 0;
  State state = State::kLive;
  etcd::EventOptions event_options;
  bool fragment = false;
  bool progress_notify = false;
  // It has had no events since the last round of progress notices.
  bool quiet = true;

  // Where it is in the index while it is live, and in its backlog while it is behind.
  size_t slot = 0;
  std::list<Watcher*>::iterator list_position;
};

}  // namespace quorate::watch
