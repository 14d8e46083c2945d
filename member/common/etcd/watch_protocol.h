// The parts of etcd's Watch protocol that a member and a proxy share.
//
// Some clients resume a watcher after the revision in its last header, whatever kind of response
// that was. So a header must never have a revision whose events the watcher has not been sent.
#pragma once

#include <absl/functional/function_ref.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "member/common/api/watch.pb.h"
#include "member/common/base/status.h"
#include "member/common/etcd/watch_encoding.h"

namespace quorate::etcd {

// The watch id of a rejection, and of progress that applies to all watchers of the stream.
inline constexpr int64_t kNoWatcher = -1;

inline constexpr char kEmptyRangeReason[] = "mvcc: watcher range is empty";
inline constexpr char kDuplicateIdReason[] = "mvcc: duplicate watch ID provided on the WatchStream";

inline constexpr size_t kMaxWatchers = 1'000'000;
inline constexpr size_t kMaxWatchersPerStream = 250'000;

// How many watchers this one counts as in the limits. Long keys take the memory of several
// watchers.
inline size_t WatcherWeight(std::string_view key, std::string_view range_end) {
  return 1 + (key.size() + range_end.size()) / 256;
}

// Returns why a stream and its server cannot have watchers of these total weights, or "" if they
// can. `memory_limit` is the weight that fits in the server's memory.
std::string WatcherLimitError(size_t stream_weight, size_t server_weight, size_t memory_limit);

// The most that a header, a watch id and the fragment flag add to the events of a response.
inline constexpr size_t kEnvelopeBytes = 64;

// Receives a session's responses. It must not call the session back, or destroy it.
class WatchSink {
 public:
  virtual ~WatchSink() = default;
  // One encoded WatchResponse, in parts to concatenate.
  virtual void Send(std::initializer_list<std::string_view> parts) = 0;
  // No events are sent while this is true. Call the session's OnWritable when it becomes false.
  virtual bool congested() const = 0;
  // False if the limits on watchers do not apply, because something else bounds their number.
  virtual bool limited() const { return true; }
  // The caller may not create the watcher that it has just asked for.
  virtual void OnDenied(const absl::Status& /*status*/) {}

  // Whether the next two methods are implemented. Otherwise each response is sent in one piece,
  // however large it is.
  virtual bool takes_pieces() const { return false; }
  // The piece at `offset` of a response of `size` bytes. Each piece ends with a complete event.
  virtual void SendPiece(std::string_view /*piece*/, size_t /*offset*/, size_t /*size*/) {}
  // Ends the stream, because a response cannot be completed. The sink then stays congested.
  virtual void Abort(const absl::Status& /*status*/) {}
};

// Formats an error as Go does. etcd's clients compare `cancel_reason` with this form.
std::string CancelReason(const absl::Status& status);

std::string FirstKey(const etcdserverpb::WatchCreateRequest& request);
EventOptions EventOptionsOf(const etcdserverpb::WatchCreateRequest& request);

// The header revision for a watcher that still needs the events from `next` on, when the server is
// at `current`. A `next` of zero or less means that the watcher starts now.
Revision ResumePoint(Revision next, Revision current);

// The responses without events. A progress response has only a header and a watch id.
etcdserverpb::WatchResponse CreatedResponse();
etcdserverpb::WatchResponse RejectedResponse(const std::string& reason);
// `reason` is empty if the client asked for it.
etcdserverpb::WatchResponse CancelledResponse(const std::string& reason = "");
etcdserverpb::WatchResponse CompactedResponse(Revision revision);
std::string EncodeResponse(const etcdserverpb::ResponseHeader& header, int64_t id,
                           etcdserverpb::WatchResponse response);
void SendResponse(WatchSink& sink, const etcdserverpb::ResponseHeader& header, int64_t id,
                  etcdserverpb::WatchResponse response = {});

// Returns the encoded header for a revision. The view must be valid until the next call.
using HeaderAt = absl::FunctionRef<std::string_view(Revision)>;

// Sends encoded `events`, which are complete revisions and end with the revision `last`. Each
// response stays below `fragment_bytes` if possible. Zero means no fragments.
void SendFragments(WatchSink& sink, HeaderAt header_at, int64_t id, Revision last,
                   std::string_view events, size_t fragment_bytes);

}  // namespace quorate::etcd
