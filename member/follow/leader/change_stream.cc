#include "member/follow/leader/change_stream.h"

namespace quorate::follow {

ChangeStream::ChangeStream(Leading& leading, Revision first)
    : context_(leading.context),
      records_(first),
      lanes_(first, records_),
      spool_(context_),
      stream_(leading.source->Open(
          proxy::kWatchPath, [this](std::string_view bytes) { OnMessage(bytes); },
          [this](const absl::Status& status) {
            End(status.ok() ? absl::UnavailableError("the source has ended the watch") : status);
          })),
      pacing_(PaceSource()) {
  SendRequests();
}

void ChangeStream::SendRequests() {
  for (const etcdserverpb::WatchRequest& request : lanes_.TakeRequests()) stream_->Send(request);
}

void ChangeStream::OnMessage(std::string_view bytes) {
  etcdserverpb::WatchResponse response;
  absl::Status added = proxy::Parse(bytes, response);
  if (added.ok()) added = lanes_.Add(std::move(response));
  if (!added.ok()) return End(added);
  SendRequests();
  if (records_.bytes() >= kChunkBytes) spool_.Push(records_.Take());
  context_.Recheck();
}

void ChangeStream::End(const absl::Status& cause) {
  ended_ = cause;
  stream_.reset();
  context_.Recheck();
}

Step ChangeStream::PaceSource() {
  for (bool held = false;; held = !held) {
    if (stream_) stream_->Hold(held);
    QUORATE_AWAIT_OR_RETURN(context_.Until([&] { return spool_.full() != held; }));
  }
}

Fetch<api::SourceChanges> ChangeStream::Take() {
  if (!spool_.empty()) return spool_.Take();
  Fetch<api::SourceChanges> taken;
  if (records_.bytes() > 0) {
    taken.setter()(records_.Take());
  } else {
    taken.setter()(ended_);
  }
  return taken;
}

}  // namespace quorate::follow
