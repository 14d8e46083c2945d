// Calls to the Kubernetes API. They block, and any number of threads may make them at once.
//
// An error names the call and carries the server's message. Its code says what happened:
//
//   Aborted            Conflict: the resourceVersion or UID is stale. Read and decide again.
//   AlreadyExists      The name is taken.
//   NotFound           No such object, namespace or kind.
//   PermissionDenied   Forbidden, by RBAC, a quota or admission.
//   Unauthenticated    The token was refused.
//   InvalidArgument    The object or request is invalid.
//   OutOfRange         The watch or list cannot continue from its version. List again.
//   ResourceExhausted  The server still asks us to slow down, after several waits.
//   Unavailable        A read got no response, or a server error, after several attempts.
//   Unknown            A write got no response, or a server error. It may still take effect.
//   Cancelled          `stop` or `may_write` ended the call, and nothing was written.
//
// If a connection breaks during a write, that same write can be the cause of the first three
// errors. So they mean "read again", and never "somebody else did it".
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "member/common/base/clock.h"
#include "member/common/base/status.h"
#include "operator/kube/backoff.h"
#include "operator/kube/http.h"
#include "operator/kube/kinds.h"

namespace quorate::kube {

struct ClientOptions {
  std::string field_manager = "quorate-operator";
  Duration timeout = std::chrono::seconds(10);  // For each attempt.
  // Reads are retried after any transient failure. Writes are retried only after HTTP 429, which
  // guarantees that nothing was written.
  int tries = 4;
  int page_size = 50;  // A parsed page is several times larger than its text.
  // The server is asked to end a watch after this long. If the watch is still open `timeout` later,
  // its connection counts as dead.
  std::chrono::seconds watch_length{30};
  // Checked before each attempt of each write. Set it to Elector::StillLeader.
  std::function<bool()> may_write;
  // Cancels the calls in progress, and all later calls.
  std::stop_token stop;
  std::function<void(Duration, const std::stop_token&)> sleep = Sleep;
};

using Object = std::shared_ptr<const Json>;

struct Listing {
  std::vector<Object> items;
  std::string version;  // Empty if the kind is an add-on that is not installed.
};

enum class WatchEventType { kAdded, kModified, kDeleted, kBookmark };

// Cheap to copy; copies share their connections. Writes take the namespace and name from the
// object's metadata, fill in apiVersion and kind, and return the object as the server stored it.
class Client {
 public:
  explicit Client(std::shared_ptr<Http> http, ClientOptions options = {});

  const std::shared_ptr<Http>& http() const { return http_; }
  const ClientOptions& options() const { return options_; }
  // A client on the same connections, with all options replaced.
  Client With(ClientOptions options) const { return Client(http_, std::move(options)); }
  // The same, with only `stop` replaced.
  Client Until(std::stop_token stop) const;

  // Reads use no cache: they see every write that finished before they started.
  absl::StatusOr<Json> Get(const Kind& kind, const Key& key) const;
  // Gets a response that is not an object, such as a pod's log. `target` is a path and a query,
  // percent-encoded.
  absl::StatusOr<std::string> GetText(const std::string& target) const;

  // Returns all pages at one resourceVersion, or an error, and never a partial list. `trim` may
  // shrink each item as it arrives.
  absl::StatusOr<Listing> List(const Kind& kind, const Selection& selection,
                               const std::function<void(Json&)>& trim = nullptr) const;

  // Reports the events after `version`, and returns OK when the server ends the watch. A bookmark's
  // object holds only a resourceVersion. Most callers should use a Cache instead.
  absl::Status Watch(const Kind& kind, const Selection& selection, const std::string& version,
                     const std::function<void(WatchEventType, Json)>& on_event) const;

  absl::StatusOr<Json> Create(const Kind& kind, const Json& object) const;

  // Compare and swap: `object` must carry the resourceVersion that it was read at.
  absl::StatusOr<Json> Update(const Kind& kind, const Json& object) const;
  absl::StatusOr<Json> UpdateStatus(const Kind& kind, const Json& object) const;

  // Server-side apply. It creates the object if necessary, and takes over fields from other
  // managers. Include every field that we own: a field that was applied before and is left out now
  // is removed.
  absl::StatusOr<Json> Apply(const Kind& kind, const Json& object) const;

  // JSON merge patch: null removes a field, and a list replaces the entire list. A patch that
  // includes metadata.resourceVersion is a compare and swap.
  absl::StatusOr<Json> Patch(const Kind& kind, const Key& key, const Json& patch) const;

  // Deletes the object only if it has this `uid`. A newer object with the same name gives Aborted.
  // After OK the object may still exist, because of its finalizers or its grace period.
  absl::Status Delete(const Kind& kind, const Key& key, const std::string& uid) const;

 private:
  absl::StatusOr<Json> Write(const char* method, const std::string& path, const char* content_type,
                             const Json& body, const char* parameters = "") const;
  absl::StatusOr<Json> Replace(const Kind& kind, const Json& object,
                               const std::string& subresource) const;
  absl::StatusOr<Listing> ListPages(const Kind& kind, const Selection& selection,
                                    const std::function<void(Json&)>& trim) const;

  std::shared_ptr<Http> http_;
  ClientOptions options_;
};

}  // namespace quorate::kube
