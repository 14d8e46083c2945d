#include "member/proxy/upstream_watch.h"

#include <algorithm>

#include "member/common/api/kv.pb.h"
#include "member/common/base/log.h"
#include "member/common/etcd/watch_protocol.h"
#include "member/proxy/identity.h"

namespace quorate::proxy {
namespace {

using etcdserverpb::WatchCreateRequest;
using etcdserverpb::WatchRequest;
using etcdserverpb::WatchResponse;

constexpr Duration kOpenTimeout = std::chrono::seconds(5);
constexpr Duration kProgressRetryInterval = std::chrono::milliseconds(100);
constexpr Duration kProgressPollInterval = std::chrono::seconds(5);
constexpr size_t kBuffersKept = 4;

etcd::EncodedEvent Encoded(mvccpb::Event& event, const KeySpace& keys) {
  keys.StripPrefixFromKey(*event.mutable_kv()->mutable_key());
  etcd::EncodedEvent encoded(event.kv().mod_revision(), event.type() == mvccpb::Event::DELETE,
                             event.kv().key(), event.kv().SerializeAsString());
  if (event.has_prev_kv()) keys.StripPrefixFromKey(*event.mutable_prev_kv()->mutable_key());
  encoded.previous = event.prev_kv().SerializeAsString();
  return encoded;
}

absl::Status ParseWatchResponse(std::string_view bytes, WatchResponse& response) {
  QUORATE_RETURN_IF_ERROR(Parse(bytes, response));
  Revision previous = 0;
  for (const mvccpb::Event& event : response.events()) {
    const Revision revision = event.kv().mod_revision();
    QUORATE_RETURN_IF_ERROR(CheckRevision(revision));
    if (revision < previous) {
      return absl::InternalError(fmt::format(
          "proxy: the member sent events out of order: revision {} after {}", revision, previous));
    }
    previous = revision;
  }
  return CheckRevision(response.header().revision());
}

}  // namespace

UpstreamWatch::UpstreamWatch(const Context& context, WatchSpec spec, Revision first, bool current,
                             bool shared)
    : context_(context),
      spec_(std::move(spec)),
      shared_(shared),
      log_(first),
      current_(current),
      down_since_(context.clock.Now()),
      progress_request_sent_at_(down_since_) {}

std::string_view UpstreamWatch::EncodedHeader(Revision revision) {
  if (std::exchange(encoded_for_, revision) != revision) {
    etcdserverpb::ResponseHeader header = header_;
    header.set_revision(revision);
    encoded_header_.clear();
    etcd::AppendHeader(header.SerializeAsString(), encoded_header_);
  }
  return encoded_header_;
}

void UpstreamWatch::Add(Watcher& watcher) {
  watcher.upstream_watch = this;
  watcher.slot = watchers_.size();
  watchers_.push_back(&watcher);
}

void UpstreamWatch::Remove(Watcher& watcher) {
  if (!watcher.behind) watcher.next = std::max(watcher.next, log_.through() + 1);
  watcher.upstream_watch = nullptr;
  watchers_.back()->slot = watcher.slot;
  watchers_[watcher.slot] = watchers_.back();
  watchers_.pop_back();
}

void UpstreamWatch::Open(const Caller& caller) {
  caller_ = caller;
  caller_.needs_leader = false;
  state_ = State::kOpening;
  opened_at_ = context_.clock.Now();
  opened_after_ = log_.through();
  stream_ = context_.upstream.Open(
      kWatchPath, caller_, [this](std::string_view bytes) { OnMessage(bytes); },
      [this](const absl::Status& status) { OnEnd(status); });
  WatchRequest request;
  WatchCreateRequest& create = *request.mutable_create_request();
  create.set_key(spec_.key);
  create.set_range_end(spec_.range_end);
  // Start one revision early, because a member sends no progress to a watch that starts in its
  // future.
  create.set_start_revision(std::max(log_.through(), compacted_));
  create.set_prev_kv(true);
  create.set_progress_notify(true);
  if (!spec_.puts) create.add_filters(WatchCreateRequest::NOPUT);
  if (!spec_.deletes) create.add_filters(WatchCreateRequest::NODELETE);
  stream_->Send(request);
}

bool UpstreamWatch::NeedsOpening() const {
  if (state_ == State::kOpening) return context_.clock.Now() - opened_at_ > kOpenTimeout;
  return state_ == State::kClosed && !paused_;
}

Duration UpstreamWatch::Downtime() const {
  return state_ == State::kWatching || paused_ ? Duration{} : context_.clock.Now() - down_since_;
}

int UpstreamWatch::CountRejection() {
  if (std::exchange(rejected_token_, caller_.token) != caller_.token) ++rejections_;
  return rejections_;
}

void UpstreamWatch::Close() {
  if (state_ == State::kWatching) down_since_ = context_.clock.Now();
  state_ = State::kClosed;
  stream_.reset();
}

void UpstreamWatch::OnEnd(const absl::Status& status) {
  Close();
  // An event that is too large would also be too large on the next stream.
  if (absl::IsResourceExhausted(status)) context_.owner.OnRejected(*this, status);
}

void UpstreamWatch::OnMessage(std::string_view bytes) {
  WatchResponse response;
  if (const absl::Status parsed = ParseWatchResponse(bytes, response); !parsed.ok()) {
    Close();
    return context_.owner.OnRejected(*this, parsed);
  }
  if (response.canceled()) return OnCancelled(response);
  header_ = response.header();
  encoded_for_.reset();
  if (!response.events().empty()) return AppendEvents(response);
  if (!response.created()) return OnProgress(response);
  if (header_.cluster_id() != spec_.cluster) {
    Close();
    return context_.owner.OnHistoryBroken(*this, header_.revision());
  }
  state_ = State::kWatching;
  watching_since_ = context_.clock.Now();
  rejections_ = 0;
  if (progress_wanted_since_) SendProgressRequest();
  if (header_.revision() < log_.through()) CheckForRollback();
}

// The member is behind the log. Usually it only lags. But the cluster may have gone back to older
// data under the same id, and would then use the revisions in the log again for other events. A
// linearizable read tells the two apart.
void UpstreamWatch::CheckForRollback() {
  etcdserverpb::RangeRequest request;
  request.set_key(spec_.key);
  request.set_count_only(true);
  Caller caller = caller_;
  caller.timeout = kOwnTimeout;
  auto on_response = [this, opened_at = opened_at_, known = log_.through()](
                         const absl::StatusOr<etcdserverpb::RangeResponse>& response) {
    // A later stream makes its own check.
    if (opened_at != opened_at_) return;
    if (!response.ok() || !CheckRevision(response->header().revision()).ok()) return Close();
    const Revision revision = response->header().revision();
    if (revision >= known) return;
    LogWarning("the cluster went back to older data, so watchers are cancelled from={} to={}",
               known, revision);
    Close();
    context_.owner.OnHistoryBroken(*this, revision);
    log_ = EventLog(revision + 1);
    compacted_ = 1;
    aged_through_ = 0;
    OnConsumed();
  };
  context_.upstream.CallAs<etcdserverpb::RangeResponse>(kRangePath, caller, request,
                                                        lifetime_.Guard(std::move(on_response)));
}

void UpstreamWatch::OnCancelled(const WatchResponse& response) {
  Close();
  if (response.compact_revision() > 0) {
    compacted_ = response.compact_revision();
    if (compacted_ <= log_.through() + 1) return Open(caller_);
    context_.owner.OnCompacted(*this, compacted_);
    log_ = EventLog(compacted_);
    OnConsumed();
  } else if (!response.cancel_reason().empty()) {
    context_.owner.OnRejected(
        *this, ExplainAuthError(caller_, ParseCancelReason(response.cancel_reason())));
  }
}

void UpstreamWatch::OnProgress(const WatchResponse& response) {
  const bool periodic = response.watch_id() != etcd::kNoWatcher;
  log_.Extend(header_.revision());
  current_ = true;
  if (!periodic && progress_wanted_since_)
    confirmed_at_ = *std::exchange(progress_wanted_since_, std::nullopt);
  context_.owner.OnProgress(*this, periodic);
}

void UpstreamWatch::AppendEvents(WatchResponse& response) {
  const Revision known = log_.through();
  const bool overtaken = std::ranges::any_of(response.events(), [&](const mvccpb::Event& event) {
    return event.kv().mod_revision() > opened_after_ && event.kv().mod_revision() <= known;
  });
  if (overtaken) {
    LogWarning("a member's progress overtook its events; use etcd 3.5.13 or later member={:x}",
               header_.member_id());
    Close();
    context_.owner.OnHistoryBroken(*this, known);
    log_ = EventLog(known + 1);
    return OnConsumed();
  }
  const size_t bytes_before = log_.bytes();
  for (mvccpb::Event& event : *response.mutable_events()) {
    if (event.kv().mod_revision() > known) log_.Add(Encoded(event, context_.keys));
  }
  unconsumed_bytes_ += log_.bytes() - bytes_before;
  if (log_.through() > known) context_.owner.OnEvents(*this);
}

void UpstreamWatch::RequestProgress() {
  if (progress_wanted_since_) return;
  progress_wanted_since_ = context_.clock.Now();
  SendProgressRequest();
}

void UpstreamWatch::PollProgress() {
  const Duration waited = context_.clock.Now() - progress_request_sent_at_;
  if (progress_wanted_since_) {
    if (waited >= kProgressRetryInterval) SendProgressRequest();
  } else if (!current_ || waited >= kProgressPollInterval) {
    RequestProgress();
  }
}

void UpstreamWatch::SendProgressRequest() {
  if (state_ != State::kWatching || paused_) return;
  progress_request_sent_at_ = context_.clock.Now();
  WatchRequest request;
  request.mutable_progress_request();
  stream_->Send(request);
}

void UpstreamWatch::LimitBuffer(size_t buffer_bytes) {
  if (log_.bytes() > kBuffersKept * buffer_bytes)
    log_.ShrinkTo(std::max(kBuffersKept * buffer_bytes, unconsumed_bytes_));
  if (unconsumed_bytes_ <= buffer_bytes) return;
  paused_ = true;
  current_ = false;
  if (stream_) stream_->Hold(true);
}

void UpstreamWatch::OnConsumed() {
  unconsumed_bytes_ = 0;
  if (!std::exchange(paused_, false)) return;
  down_since_ = context_.clock.Now();
  if (stream_) stream_->Hold(false);
}

void UpstreamWatch::DropOldEvents() {
  Revision keep_from = std::exchange(aged_through_, log_.through()) + 1;
  if (log_.bytes() == 0) return;
  for (const Watcher* watcher : watchers_) {
    if (watcher->behind) keep_from = std::min(keep_from, watcher->next);
  }
  log_.DropBefore(keep_from);
}

}  // namespace quorate::proxy
