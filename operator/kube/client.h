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
//   OutOfRange         The watch or list cannot go on from its version. List again.
//   ResourceExhausted  The server still asks us to slow down, after several waits.
//   Unavailable        A read got no answer, or a server error, after several tries.
//   Unknown            A write got no answer, or a server error. It may have happened, or may yet.
//   Cancelled          `stop` or `may_write` ended the call, and nothing was written.
//
// If a connection breaks under a write, the first three can also be the trace of that very write.
// So they mean "read again", never "somebody else did it".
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
  Duration timeout = std::chrono::seconds(10);  // Of each try.
  // Reads are tried again after any passing failure. Writes only after 429, which is a refusal.
  int tries = 4;
  int page_size = 50;  // Parsed, a page takes several times its size as text.
  // The server is asked to end a watch after this long. One that lasts `timeout` longer is dead.
  std::chrono::seconds watch_length{30};
  // Asked before each try of each write. Give it Elector::StillLeader.
  std::function<bool()> may_write;
  // Ends calls that are under way, and refuses later ones.
  std::stop_token stop;
  std::function<void(Duration, const std::stop_token&)> sleep = Sleep;
};

using Object = std::shared_ptr<const Json>;

struct Listing {
  std::vector<Object> items;
  std::string version;  // Empty if the kind is an add-on that is not installed.
};

enum class Change { kAdded, kModified, kDeleted, kBookmark };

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

  // Reads are live: never older than a write that finished before they began.
  absl::StatusOr<Json> Get(const Kind& kind, const Key& key) const;
  // What is not an object, such as a pod's log. `target` is a path and a query, percent-encoded.
  absl::StatusOr<std::string> GetText(const std::string& target) const;

  // All pages of one version, or an error; never a part. `trim` may shrink each item on arrival.
  absl::StatusOr<Listing> List(const Kind& kind, const Selection& selection,
                               const std::function<void(Json&)>& trim = nullptr) const;

  // Reports the changes after `version` until the server ends the watch, which is OK. A bookmark's
  // object holds only a version. Most callers want a Cache instead.
  absl::Status Watch(const Kind& kind, const Selection& selection, const std::string& version,
                     const std::function<void(Change, Json)>& on_change) const;

  absl::StatusOr<Json> Create(const Kind& kind, const Json& object) const;

  // Compare and swap: `object` must carry the resourceVersion that it was read at.
  absl::StatusOr<Json> Update(const Kind& kind, const Json& object) const;
  absl::StatusOr<Json> UpdateStatus(const Kind& kind, const Json& object) const;

  // Server-side apply, which creates the object if need be and takes fields from other managers.
  // Give every field that is ours: one that was applied before and is left out now is removed.
  absl::StatusOr<Json> Apply(const Kind& kind, const Json& object) const;

  // JSON merge patch: null removes a field, and a list is replaced whole. A patch that holds
  // metadata.resourceVersion is a compare and swap.
  absl::StatusOr<Json> Patch(const Kind& kind, const Key& key, const Json& patch) const;

  // Deletes the object only if it has this `uid`; a successor of the same name gives Aborted.
  // After OK the object may linger, for its finalizers or its grace period.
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
