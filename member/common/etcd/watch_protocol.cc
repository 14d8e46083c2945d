#include "member/common/etcd/watch_protocol.h"

#include <algorithm>

#include "member/common/base/errors.h"

namespace quorate::etcd {

std::string CancelReason(const absl::Status& status) {
  const char* code = absl::IsPermissionDenied(status)  ? "PermissionDenied"
                     : absl::IsUnauthenticated(status) ? "Unauthenticated"
                                                       : "InvalidArgument";
  return fmt::format("rpc error: code = {} desc = {}", code, Message(status));
}

std::string WatcherLimitError(size_t stream_weight, size_t server_weight, size_t memory_limit) {
  const size_t limit = std::min(kMaxWatchers, memory_limit);
  if (stream_weight <= kMaxWatchersPerStream && server_weight <= limit) return "";
  const bool stream_is_full = stream_weight > kMaxWatchersPerStream;
  return fmt::format("{}: a {} may have {} watchers; cancel some, or watch prefixes",
                     errors::TooManyRequests.text, stream_is_full ? "stream" : "server",
                     stream_is_full ? kMaxWatchersPerStream : limit);
}

std::string FirstKey(const etcdserverpb::WatchCreateRequest& request) {
  return request.key().empty() ? std::string(1, '\0') : request.key();
}

EventOptions EventOptionsOf(const etcdserverpb::WatchCreateRequest& request) {
  EventOptions options{.previous = request.prev_kv()};
  for (const int filter : request.filters()) {
    if (filter == etcdserverpb::WatchCreateRequest::NOPUT) options.puts = false;
    if (filter == etcdserverpb::WatchCreateRequest::NODELETE) options.deletes = false;
  }
  return options;
}

// Revision 1 has no events, and clients treat 0 as "no revision".
Revision ResumePoint(Revision next, Revision current) {
  return next <= 0 ? current : std::min(current, std::max<Revision>(next - 1, 1));
}

etcdserverpb::WatchResponse CreatedResponse() {
  etcdserverpb::WatchResponse response;
  response.set_created(true);
  return response;
}

etcdserverpb::WatchResponse RejectedResponse(const std::string& reason) {
  etcdserverpb::WatchResponse response = CancelledResponse(reason);
  response.set_created(true);
  return response;
}

etcdserverpb::WatchResponse CancelledResponse(const std::string& reason) {
  etcdserverpb::WatchResponse response;
  response.set_canceled(true);
  response.set_cancel_reason(reason);
  return response;
}

etcdserverpb::WatchResponse CompactedResponse(Revision revision) {
  etcdserverpb::WatchResponse response = CancelledResponse();
  response.set_compact_revision(revision);
  return response;
}

std::string EncodeResponse(const etcdserverpb::ResponseHeader& header, int64_t id,
                           etcdserverpb::WatchResponse response) {
  *response.mutable_header() = header;
  response.set_watch_id(id);
  return response.SerializeAsString();
}

void SendResponse(WatchSink& sink, const etcdserverpb::ResponseHeader& header, int64_t id,
                  etcdserverpb::WatchResponse response) {
  sink.Send({EncodeResponse(header, id, std::move(response))});
}

void SendFragments(WatchSink& sink, HeaderAt header_at, int64_t id, Revision last,
                   std::string_view events, size_t fragment_bytes) {
  std::string encoded_id;
  AppendWatchId(id, encoded_id);
  if (fragment_bytes > 0 && events.size() + kEnvelopeBytes >= fragment_bytes) {
    const std::vector<std::string_view> pieces =
        SplitEvents(events, fragment_bytes - kEnvelopeBytes);
    std::string flag;
    AppendFragmentFlag(flag);
    for (size_t i = 0; i + 1 < pieces.size(); ++i) {
      sink.Send({header_at(FirstRevision(pieces[i + 1]) - 1), encoded_id, flag, pieces[i]});
    }
    events = pieces.back();
  }
  sink.Send({header_at(last), encoded_id, events});
}

}  // namespace quorate::etcd
