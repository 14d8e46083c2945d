#include "member/proxy/upstream_watch.h"

#include <algorithm>

#include "member/common/base/log.h"
#include "member/common/etcd/watch_protocol.h"
#include "member/proxy/identity.h"

namespace quorate::proxy {
namespace {

using etcdserverpb::WatchCreateRequest;
using etcdserverpb::WatchRequest;
using etcdserverpb::WatchResponse;

constexpr Duration kLongestOpening = std::chrono::seconds(5);
constexpr Duration kRepeatQuestionAfter = std::chrono::milliseconds(100);
constexpr Duration kBetweenQuestions = std::chrono::seconds(5);
constexpr size_t kRoomsKept = 4;

etcd::Event Encoded(mvccpb::Event& event, const KeySpace& keys) {
  keys.LeaveKey(*event.mutable_kv()->mutable_key());
  etcd::Event encoded(event.kv().mod_revision(), event.type() == mvccpb::Event::DELETE,
                      event.kv().key(), event.kv().SerializeAsString());
  if (event.has_prev_kv()) keys.LeaveKey(*event.mutable_prev_kv()->mutable_key());
  encoded.previous = event.prev_kv().SerializeAsString();
  return encoded;
}

}  // namespace

Feed::Feed(const Context& context, Subject subject, Revision first, bool current, bool shared)
    : context_(context),
      subject_(std::move(subject)),
      shared_(shared),
      log_(first),
      current_(current),
      down_since_(context.clock.Now()),
      question_sent_at_(down_since_) {}

std::string_view Feed::EncodedHeader(Revision revision) {
  if (std::exchange(encoded_for_, revision) != revision) {
    etcdserverpb::ResponseHeader header = header_;
    header.set_revision(revision);
    encoded_header_.clear();
    etcd::AppendHeader(header.SerializeAsString(), encoded_header_);
  }
  return encoded_header_;
}

void Feed::Add(Watcher& watcher) {
  watcher.feed = this;
  watcher.slot = watchers_.size();
  watchers_.push_back(&watcher);
}

void Feed::Remove(Watcher& watcher) {
  if (!watcher.behind) watcher.next = std::max(watcher.next, log_.through() + 1);
  watcher.feed = nullptr;
  watchers_.back()->slot = watcher.slot;
  watchers_[watcher.slot] = watchers_.back();
  watchers_.pop_back();
}

void Feed::Open(const Caller& caller) {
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
  create.set_key(subject_.key);
  create.set_range_end(subject_.range_end);
  // One revision early, because a member gives no progress to a watch that starts in its future.
  create.set_start_revision(std::max(log_.through(), compacted_));
  create.set_prev_kv(true);
  create.set_progress_notify(true);
  if (!subject_.puts) create.add_filters(WatchCreateRequest::NOPUT);
  if (!subject_.deletes) create.add_filters(WatchCreateRequest::NODELETE);
  stream_->Send(request);
}

bool Feed::NeedsOpening() const {
  if (state_ == State::kOpening) return context_.clock.Now() - opened_at_ > kLongestOpening;
  return state_ == State::kClosed && !paused_;
}

Duration Feed::Downtime() const {
  return state_ == State::kWatching || paused_ ? Duration{} : context_.clock.Now() - down_since_;
}

int Feed::CountRefusal() {
  if (std::exchange(refused_token_, caller_.token) != caller_.token) ++refusals_;
  return refusals_;
}

void Feed::Close() {
  if (state_ == State::kWatching) down_since_ = context_.clock.Now();
  state_ = State::kClosed;
  stream_.reset();
}

void Feed::OnEnd(const absl::Status& status) {
  Close();
  // An event that is too large would be so on the next stream too.
  if (absl::IsResourceExhausted(status)) context_.owner.OnRefused(*this, status);
}

void Feed::OnMessage(std::string_view bytes) {
  WatchResponse response;
  if (const absl::Status parsed = Parse(bytes, response); !parsed.ok()) {
    Close();
    return context_.owner.OnRefused(*this, parsed);
  }
  if (response.canceled()) return OnCancelled(response);
  header_ = response.header();
  encoded_for_.reset();
  if (!response.events().empty()) return TakeEvents(response);
  if (!response.created()) return OnProgress(response);
  if (header_.cluster_id() != subject_.cluster) {
    Close();
    return context_.owner.OnHistoryBroken(*this, header_.revision());
  }
  state_ = State::kWatching;
  watching_since_ = context_.clock.Now();
  refusals_ = 0;
  if (asking_since_) SendQuestion();
}

void Feed::OnCancelled(const WatchResponse& response) {
  Close();
  if (response.compact_revision() > 0) {
    compacted_ = response.compact_revision();
    if (compacted_ <= log_.through() + 1) return Open(caller_);
    context_.owner.OnCompacted(*this, compacted_);
    log_ = EventLog(compacted_);
    NoteTaken();
  } else if (!response.cancel_reason().empty()) {
    context_.owner.OnRefused(*this, Explain(caller_, FromReason(response.cancel_reason())));
  }
}

void Feed::OnProgress(const WatchResponse& response) {
  const bool periodic = response.watch_id() != etcd::kNoWatcher;
  log_.Extend(header_.revision());
  current_ = true;
  if (!periodic && asking_since_) confirmed_at_ = *std::exchange(asking_since_, std::nullopt);
  context_.owner.OnProgress(*this, periodic);
}

void Feed::TakeEvents(WatchResponse& response) {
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
    return NoteTaken();
  }
  const size_t bytes_before = log_.bytes();
  for (mvccpb::Event& event : *response.mutable_events()) {
    if (event.kv().mod_revision() > known) log_.Add(Encoded(event, context_.keys));
  }
  untaken_bytes_ += log_.bytes() - bytes_before;
  if (log_.through() > known) context_.owner.OnEvents(*this);
}

void Feed::AskProgress() {
  if (asking_since_) return;
  asking_since_ = context_.clock.Now();
  SendQuestion();
}

void Feed::KeepAsking() {
  const Duration waited = context_.clock.Now() - question_sent_at_;
  if (asking_since_) {
    if (waited >= kRepeatQuestionAfter) SendQuestion();
  } else if (!current_ || waited >= kBetweenQuestions) {
    AskProgress();
  }
}

void Feed::SendQuestion() {
  if (state_ != State::kWatching || paused_) return;
  question_sent_at_ = context_.clock.Now();
  WatchRequest request;
  request.mutable_progress_request();
  stream_->Send(request);
}

void Feed::Bound(size_t room) {
  if (log_.bytes() > kRoomsKept * room) log_.ShrinkTo(std::max(kRoomsKept * room, untaken_bytes_));
  if (untaken_bytes_ <= room) return;
  paused_ = true;
  current_ = false;
  if (stream_) stream_->Hold(true);
}

void Feed::NoteTaken() {
  untaken_bytes_ = 0;
  if (!std::exchange(paused_, false)) return;
  down_since_ = context_.clock.Now();
  if (stream_) stream_->Hold(false);
}

void Feed::Age() {
  Revision keep_from = std::exchange(aged_through_, log_.through()) + 1;
  if (log_.bytes() == 0) return;
  for (const Watcher* watcher : watchers_) {
    if (watcher->behind) keep_from = std::min(keep_from, watcher->next);
  }
  log_.DropBefore(keep_from);
}

}  // namespace quorate::proxy
