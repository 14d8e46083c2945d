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

// How long a watcher is sent events after it was last known to have the permission.
inline constexpr Duration kTrustTime = std::chrono::seconds(3);

// What watchers must have in common to share a watch. The keys are the cluster's.
struct WatchSpec {
  etcd::KeyRange range() const { return etcd::KeyRange(key, range_end); }
  auto operator<=>(const WatchSpec&) const = default;

  // Revisions mean nothing in another cluster.
  uint64_t cluster = 0;
  std::string key;
  std::string range_end;
  // The proxy filters for itself, except for a watcher that wants progress notices: a member sends
  // those only to a watch that has been quiet.
  bool puts = true;
  bool deletes = true;
};

struct Watcher {
  // The first revision that it may be sent.
  Revision from() const { return std::max(start, next); }

  Session* session = nullptr;
  int64_t id = 0;
  WatchSpec spec;
  etcd::EventOptions event_options;
  bool fragment = false;
  bool progress_notify = false;
  // As the client gave it, and so perhaps in the future.
  Revision start = 0;
  // It has had all before this. Unless it is behind, it has also had all that its feed has.
  Revision next = 0;
  // Events or progress have told the client that it has everything up to this revision.
  Revision sent_through = 0;

  // Whether it is fed on the proxy's credential, and whether that may be tried.
  bool shared = false;
  bool may_share = true;
  Instant admitted_at;
  Instant trusted_until;
  // Set while the cluster is asked about it.
  std::optional<net::Lifetime> recheck;

  // Null only while it is behind, and its feed has dropped what it needs.
  UpstreamWatch* upstream_watch = nullptr;
  size_t slot = 0;
  // Where it is in its session's backlog, while it is behind.
  std::optional<std::list<Watcher*>::iterator> behind;
};

}  // namespace quorate::proxy
