#include "member/common/etcd/watch_protocol.h"

#include <algorithm>

#include "member/common/base/errors.h"

namespace quorate::etcd {

std::string Reason(const absl::Status& status) {
  const char* code = absl::IsPermissionDenied(status)  ? "PermissionDenied"
                     : absl::IsUnauthenticated(status) ? "Unauthenticated"
                                                       : "InvalidArgument";
  return fmt::format("rpc error: code = {} desc = {}", code, Message(status));
}

std::string ExcessOfWatchers(size_t of_stream, size_t of_server, size_t within_memory) {
  const size_t most = std::min(kMaxWatchers, within_memory);
  if (of_stream <= kMaxWatchersOfStream && of_server <= most) return "";
  const bool stream_is_full = of_stream > kMaxWatchersOfStream;
  return fmt::format("{}: a {} may have {} watchers; cancel some, or watch prefixes",
                     errors::TooManyRequests.text, stream_is_full ? "stream" : "server",
                     stream_is_full ? kMaxWatchersOfStream : most);
}

std::string FirstKey(const etcdserverpb::WatchCreateRequest& request) {
  return request.key().empty() ? std::string(1, '\0') : request.key();
}

Style StyleOf(const etcdserverpb::WatchCreateRequest& request) {
  Style style{.previous = request.prev_kv()};
  for (const int filter : request.filters()) {
    if (filter == etcdserverpb::WatchCreateRequest::NOPUT) style.puts = false;
    if (filter == etcdserverpb::WatchCreateRequest::NODELETE) style.deletes = false;
  }
  return style;
}

// Revision 1 has no events, and clients take 0 for no revision at all.
Revision ResumePoint(Revision next, Revision current) {
  return next <= 0 ? current : std::min(current, std::max<Revision>(next - 1, 1));
}

etcdserverpb::WatchResponse Created() {
  etcdserverpb::WatchResponse response;
  response.set_created(true);
  return response;
}

etcdserverpb::WatchResponse Refused(const std::string& reason) {
  etcdserverpb::WatchResponse response = Cancelled(reason);
  response.set_created(true);
  return response;
}

etcdserverpb::WatchResponse Cancelled(const std::string& reason) {
  etcdserverpb::WatchResponse response;
  response.set_canceled(true);
  response.set_cancel_reason(reason);
  return response;
}

etcdserverpb::WatchResponse Compacted(Revision revision) {
  etcdserverpb::WatchResponse response = Cancelled();
  response.set_compact_revision(revision);
  return response;
}

std::string Encode(const etcdserverpb::ResponseHeader& header, int64_t id,
                   etcdserverpb::WatchResponse response) {
  *response.mutable_header() = header;
  response.set_watch_id(id);
  return response.SerializeAsString();
}

void Tell(Outlet& outlet, const etcdserverpb::ResponseHeader& header, int64_t id,
          etcdserverpb::WatchResponse response) {
  outlet.Send({Encode(header, id, std::move(response))});
}

void SendFragments(Outlet& outlet, HeaderAt header_at, int64_t id, Revision last,
                   std::string_view events, size_t fragment_bytes) {
  std::string encoded_id;
  AppendWatchId(id, encoded_id);
  if (fragment_bytes > 0 && events.size() + kEnvelopeBytes >= fragment_bytes) {
    const std::vector<std::string_view> pieces = CutEvents(events, fragment_bytes - kEnvelopeBytes);
    std::string flag;
    AppendFragmentFlag(flag);
    for (size_t i = 0; i + 1 < pieces.size(); ++i) {
      outlet.Send({header_at(FirstRevision(pieces[i + 1]) - 1), encoded_id, flag, pieces[i]});
    }
    events = pieces.back();
  }
  outlet.Send({header_at(last), encoded_id, events});
}

}  // namespace quorate::etcd
