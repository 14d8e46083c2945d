#include "member/follow/leader/change_stream.h"

namespace quorate::follow {

ChangeStream::ChangeStream(Leading& leading, Revision first)
    : context_(leading.context),
      records_(first),
      spool_(context_),
      stream_(leading.source->Open(
          proxy::kWatchPath, [this](std::string_view bytes) { OnMessage(bytes); },
          [this](const absl::Status& status) {
            End(status.ok() ? absl::UnavailableError("the source has ended the watch") : status);
          })),
      pacing_(PaceSource()) {
  etcdserverpb::WatchRequest request;
  etcdserverpb::WatchCreateRequest& create = *request.mutable_create_request();
  create.set_key(std::string(1, '\0'));
  create.set_range_end(std::string(1, '\0'));
  create.set_start_revision(first);
  // Otherwise one response may hold a thousand revisions of any size.
  create.set_fragment(true);
  stream_->Send(request);
}

void ChangeStream::OnMessage(std::string_view bytes) {
  etcdserverpb::WatchResponse response;
  absl::Status added = proxy::Parse(bytes, response);
  if (added.ok()) added = records_.Add(response);
  if (!added.ok()) return End(added);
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
