// The parts of etcd's Watch protocol that a member and a proxy speak alike.
//
// Some clients resume a watcher from the revision after that of the last header they got for it,
// whatever the response was. So no header names a revision whose events that watcher still lacks.
#pragma once

#include <absl/functional/function_ref.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "member/common/api/watch.pb.h"
#include "member/common/base/status.h"
#include "member/common/etcd/watch_encoding.h"

namespace quorate::etcd {

// In a refusal, and in progress that holds for every watcher of the stream.
inline constexpr int64_t kNoWatcher = -1;

inline constexpr char kEmptyRangeReason[] = "mvcc: watcher range is empty";
inline constexpr char kDuplicateIdReason[] = "mvcc: duplicate watch ID provided on the WatchStream";

inline constexpr size_t kMaxWatchers = 1'000'000;
inline constexpr size_t kMaxWatchersPerStream = 250'000;

// How many watchers this one counts as. Long keys take the memory of several.
inline size_t WatcherWeight(std::string_view key, std::string_view range_end) {
  return 1 + (key.size() + range_end.size()) / 256;
}

// Why a stream and its server cannot have watchers of these weights. Empty if they can. The
// server's memory has room for `memory_limit`.
std::string WatcherLimitError(size_t stream_weight, size_t server_weight, size_t memory_limit);

// The most that a header, an id and the flag add to the events of a response.
inline constexpr size_t kEnvelopeBytes = 64;

// Where a session's responses go. It must not call the session back, or destroy it.
class WatchSink {
 public:
  virtual ~WatchSink() = default;
  // One encoded WatchResponse, in parts that are to be joined.
  virtual void Send(std::initializer_list<std::string_view> parts) = 0;
  // While this is true it is sent no events. Call the session's OnWritable when it ends.
  virtual bool congested() const = 0;
  // False if the number of its watchers is bounded elsewhere.
  virtual bool limited() const { return true; }

  // Whether it has the next two methods. Otherwise it gets each response whole, however large.
  virtual bool takes_pieces() const { return false; }
  // The piece at `offset` of a response of `size` bytes. Each ends with a whole event.
  virtual void SendPiece(std::string_view /*piece*/, size_t /*offset*/, size_t /*size*/) {}
  // Ends the stream, because a response cannot be completed. It stays congested from then on.
  virtual void Abort(const absl::Status& /*status*/) {}
};

// An error as Go prints it, which is the form that etcd's clients compare a `cancel_reason` with.
std::string CancelReason(const absl::Status& status);

std::string FirstKey(const etcdserverpb::WatchCreateRequest& request);
EventOptions EventOptionsOf(const etcdserverpb::WatchCreateRequest& request);

// The revision for the header of a response to a watcher that has yet to get the events from `next`
// on, when the server is at `current`. A `next` of zero or less stands for a watcher "from now".
Revision ResumePoint(Revision next, Revision current);

// The responses that have no events. Progress is one that has nothing at all.
etcdserverpb::WatchResponse CreatedResponse();
etcdserverpb::WatchResponse RejectedResponse(const std::string& reason);
// `reason` is empty if the client asked for it.
etcdserverpb::WatchResponse CancelledResponse(const std::string& reason = "");
etcdserverpb::WatchResponse CompactedResponse(Revision revision);
std::string EncodeResponse(const etcdserverpb::ResponseHeader& header, int64_t id,
                           etcdserverpb::WatchResponse response);
void SendResponse(WatchSink& sink, const etcdserverpb::ResponseHeader& header, int64_t id,
                  etcdserverpb::WatchResponse response = {});

// Gives the encoded header for a revision. It need only last until the next call.
using HeaderAt = absl::FunctionRef<std::string_view(Revision)>;

// Sends encoded `events`, which are whole revisions and end with `last`. They go in responses below
// `fragment_bytes` where they can, unless that is zero.
void SendFragments(WatchSink& sink, HeaderAt header_at, int64_t id, Revision last,
                   std::string_view events, size_t fragment_bytes);

}  // namespace quorate::etcd
