#include "member/proxy/session.h"

#include <limits>

#include "member/common/base/check.h"
#include "member/proxy/hub.h"

namespace quorate::proxy {
namespace {

// Whether users or roles may have changed between the watcher's last permission check and an event
// in its log. An upstream watch without a token runs only while auth is off.
bool CheckedBeforeWatchOpened(const Watcher& watcher) {
  return watcher.shared && !watcher.upstream_watch->caller().token.empty() &&
         watcher.trusted_until - kTrustTime < watcher.upstream_watch->watching_since();
}

}  // namespace

Session::Session(Hub& hub, Caller caller, Client& client)
    : hub_(hub),
      client_(client),
      caller_(std::move(caller)),
      login_(hub.logins_.Find(caller_.token)),
      list_position_(hub.sessions_.insert(hub.sessions_.end(), this)) {}

Session::~Session() {
  while (!watchers_.empty()) Drop(*watchers_.begin()->second);
  hub_.sessions_.erase(list_position_);
}

void Session::Handle(const etcdserverpb::WatchRequest& request) {
  if (request.has_create_request()) return Create(request.create_request());
  if (request.has_progress_request()) return RequestProgress();
  if (!request.has_cancel_request()) return;
  const int64_t id = request.cancel_request().watch_id();
  if (const auto found = watchers_.find(id); found != watchers_.end()) {
    Cancel(*found->second, absl::OkStatus());
  } else if (const auto compacted = compacted_.extract(id)) {
    Respond(hub_.header_, compacted.mapped(), id, etcd::CancelledResponse());
  }
}

// A member of version 0.1 reports no password version. Then the first reported version counts as
// that of the login.
bool Session::LoggedInWith(std::string_view version) {
  if (login_.password_version.empty()) login_.password_version = version;
  return version.empty() || version == login_.password_version;
}

void Session::Respond(Header header, Revision revision, int64_t id,
                      etcdserverpb::WatchResponse response) {
  header.set_revision(revision);
  etcd::SendResponse(client_, header, id, std::move(response));
}

void Session::Wake() {
  if (std::exchange(wake_due_, true)) return;
  hub_.executor_.Defer(lifetime_.Guard([this] {
    wake_due_ = false;
    OnWritable();
  }));
}

void Session::OnWritable() {
  const Instant now = hub_.context_.clock.Now();
  for (size_t stuck = 0; stuck < behind_.size() && !client_.congested();) {
    Watcher& watcher = *behind_.front();
    behind_.splice(behind_.end(), behind_, behind_.begin());
    if (watcher.upstream_watch == nullptr) hub_.Assign(watcher);
    stuck = Step(watcher, now) ? 0 : stuck + 1;
  }
  SettleProgress();
}

void Session::Serve(Watcher& watcher, Instant now) {
  while (Step(watcher, now) && watcher.behind) {
  }
}

// Sends at most one response. Returns false if the watcher must wait.
bool Session::Step(Watcher& watcher, Instant now) {
  UpstreamWatch& watch = *watcher.upstream_watch;
  QUORATE_CHECK(watch.log().first() <= watcher.from(),
                "a watcher would skip events: from={} first={}", watcher.from(),
                watch.log().first());
  if (const std::optional<Revision> due = watch.log().NextFrom(watcher.from())) {
    watcher.next = *due;
    const Revision last = barrier_.value_or(std::numeric_limits<Revision>::max());
    const bool has_room = *due <= last && !client_.congested();
    const bool overdue = now >= watcher.trusted_until;
    if (!has_room || overdue || CheckedBeforeWatchOpened(watcher)) {
      SetBehind(watcher, true);
      if (has_room) overdue ? Recheck(watcher) : hub_.CheckSoon();
      return false;
    }
    std::string& events = hub_.scratch_;
    events.clear();
    const EventLog::Batch batch = watch.log().Encode(*due, last, watcher.event_options, events);
    watcher.next = batch.next;
    if (!events.empty()) {
      QUORATE_CHECK(
          *due > watcher.sent_through,
          "a watch event is repeated, or a header ran ahead of it: revision={} sent_through={}",
          *due, watcher.sent_through);
      watcher.sent_through = batch.last;
      const auto header_at = [&watch](Revision revision) { return watch.EncodedHeader(revision); };
      etcd::SendFragments(client_, header_at, watcher.id, batch.last, events,
                          watcher.fragment ? hub_.options_.fragment_bytes : 0);
    }
    if (watcher.next <= watch.log().through()) {
      SetBehind(watcher, true);
      return true;
    }
  }
  SetBehind(watcher, false);
  watch.OnConsumed();
  return true;
}

void Session::SetBehind(Watcher& watcher, bool behind) {
  if (behind == watcher.behind.has_value()) return;
  if (behind) {
    watcher.behind = behind_.insert(behind_.end(), &watcher);
  } else {
    behind_.erase(*std::exchange(watcher.behind, std::nullopt));
  }
}

void Session::OnCompacted(Watcher& watcher, Revision revision) {
  Respond(watcher.upstream_watch->header(), 0, watcher.id, etcd::CompactedResponse(revision));
  compacted_.emplace(watcher.id, std::max<Revision>(Reached(watcher), 1));
  Drop(watcher);
}

void Session::Cancel(Watcher& watcher, const absl::Status& reason) {
  Respond(hub_.header_, std::max<Revision>(Reached(watcher), 1), watcher.id,
          etcd::CancelledResponse(reason.ok() ? "" : etcd::CancelReason(reason)));
  Drop(watcher);
}

void Session::GiveUp() {
  client_.Finish(absl::UnavailableError("proxy: no member has accepted the watch for 30 s"));
}

void Session::Drop(Watcher& watcher) {
  if (watcher.upstream_watch != nullptr) watcher.upstream_watch->Remove(watcher);
  SetBehind(watcher, false);
  const size_t weight = etcd::WatcherWeight(watcher.spec.key, watcher.spec.range_end);
  weight_ -= weight;
  hub_.weight_ -= weight;
  watchers_.erase(watchers_.find(watcher.id));
}

}  // namespace quorate::proxy
