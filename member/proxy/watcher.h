#pragma once

#include <list>
#include <optional>
#include <string>

#include "member/common/base/clock.h"
#include "member/common/etcd/key_range.h"
#include "member/common/etcd/watch_encoding.h"
#include "member/common/net/lifetime.h"

namespace quorate::proxy {

class UpstreamWatch;
class Session;
using etcd::Revision;

// How long a watcher still gets events after its last successful permission check.
inline constexpr Duration kTrustTime = std::chrono::seconds(3);

// What watchers must have in common to share an upstream watch. The keys include the namespace
// prefix.
struct WatchSpec {
  etcd::KeyRange range() const { return etcd::KeyRange(key, range_end); }
  auto operator<=>(const WatchSpec&) const = default;

  // Revisions mean nothing in another cluster.
  uint64_t cluster = 0;
  std::string key;
  std::string range_end;
  // The proxy filters events itself, except for a watcher that wants progress notifications: a
  // member sends those only to a watch that has had no events.
  bool puts = true;
  bool deletes = true;
};

struct Watcher {
  // The first revision that the watcher may be sent.
  Revision from() const { return std::max(start, next); }

  Session* session = nullptr;
  int64_t id = 0;
  WatchSpec spec;
  etcd::EventOptions event_options;
  bool fragment = false;
  bool progress_notify = false;
  // The start revision in the client's request, which may be in the future.
  Revision start = 0;
  // All earlier events were sent. Unless the watcher is behind, so were all events in its upstream
  // watch's log.
  Revision next = 0;
  // Events or progress have told the client that it has everything up to this revision.
  Revision sent_through = 0;

  // Whether the watcher uses a shared watch, and whether it may try to.
  bool shared = false;
  bool may_share = true;
  Instant admitted_at;
  Instant trusted_until;
  // Set while a permission check for this watcher is in progress.
  std::optional<net::LifetimeToken> recheck;

  // Null only while the watcher is behind, and its upstream watch has dropped the events that it
  // needs.
  UpstreamWatch* upstream_watch = nullptr;
  size_t slot = 0;
  // The position in the session's list of watchers that are behind, if it is behind.
  std::optional<std::list<Watcher*>::iterator> behind;
};

}  // namespace quorate::proxy
