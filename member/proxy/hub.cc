#include "member/proxy/hub.h"

#include <algorithm>

#include "member/common/api/access.pb.h"
#include "member/common/base/log.h"
#include "member/proxy/session.h"

namespace quorate::proxy {
namespace {

constexpr Duration kHubTick = std::chrono::milliseconds(100);
constexpr int kTicksPerSecond = 10;

// After this time, an error is more useful to a client than more waiting.
constexpr Duration kMaxDowntime = std::chrono::seconds(30);

// If this many new tokens in a row are rejected, the next token will be rejected too.
constexpr int kMaxRejections = 5;

// For a loop that may remove watchers from the watch.
std::vector<Watcher*> CopyOfWatchers(const UpstreamWatch& watch) { return watch.watchers(); }

size_t WatchersAfterFirst(const UpstreamWatch& watch) {
  return watch.watchers().empty() ? 0 : watch.watchers().size() - 1;
}

}  // namespace

Hub::Hub(Executor& executor, const Clock& clock, Upstream& upstream, Credential& credential,
         const KeySpace& keys, Options options)
    : executor_(executor),
      context_{upstream, clock, keys, *this},
      credential_(credential),
      options_(options),
      permissions_(credential, clock),
      buffer_bytes_(options.watch_buffer_bytes) {
  executor_.Defer([this] { Tick(); });
}

// The request uses the new token itself, which a password change would invalidate. So the response
// has the version of the password that the token was issued for.
void Hub::OnLogin(const std::string& token, const std::string& user, Task done) {
  permissions_.OnLogin();
  if (!credential_.exists()) return done();
  using Response = admin::v1::PasswordVersionResponse;
  admin::v1::PasswordVersionRequest request;
  request.set_name(user);
  context_.upstream.CallAs<Response>(
      kPasswordVersionPath, {.token = token, .timeout = kOwnTimeout}, request,
      [this, token, user, done = std::move(done)](absl::StatusOr<Response> found) mutable {
        if (absl::IsUnimplemented(found.status())) found.emplace();
        if (found.ok()) logins_.Add(token, {user, found->version()});
        done();
      });
}

Hub::Counts Hub::Count() const {
  Counts counts{.sessions = sessions_.size(), .saved_responses = saved_responses_};
  for (const Session* session : sessions_) {
    counts.watchers += session->watchers().size();
    counts.behind += session->behind_count();
  }
  for (const UpstreamWatch& watch : watches_) {
    ++(watch.shared() ? counts.shared_watches : counts.private_watches);
    counts.log_bytes += watch.log().bytes();
    counts.saved_watchers += WatchersAfterFirst(watch);
  }
  return counts;
}

// Only a guess, based on the last permission check. The next check corrects it.
bool Hub::MayShare(const Session& session) const {
  if (permissions_.mode() == PermissionCache::Mode::kAuthOff) return session.caller().token.empty();
  return permissions_.mode() != PermissionCache::Mode::kRolesUnreadable && credential_.exists() &&
         !session.user().empty();
}

void Hub::Assign(Watcher& watcher) {
  UpstreamWatch* watch = FindSharedWatch(watcher);
  if (watch == nullptr) {
    const bool current = !watcher.behind && watcher.next > header_.revision();
    watch = &watches_.emplace_back(context_, watcher.spec, watcher.next, current, watcher.shared);
    if (watcher.shared) shared_watches_[watcher.spec].push_back(watch);
    watch->Open(watcher.shared ? Caller{credential_.token()} : watcher.session->caller());
  }
  watch->Add(watcher);
}

// A watch that is still far before the watcher's revision would make the watcher wait for history
// that it does not need.
UpstreamWatch* Hub::FindSharedWatch(const Watcher& watcher) {
  const auto found = shared_watches_.find(watcher.spec);
  if (!watcher.shared || found == shared_watches_.end()) return nullptr;
  const auto watch = std::ranges::find_if(found->second, [&](const UpstreamWatch* each) {
    return each->log().first() <= watcher.next &&
           (each->current() || watcher.next <= each->log().through() + 1);
  });
  return watch == found->second.end() ? nullptr : *watch;
}

void Hub::Move(Watcher& watcher, bool shared) {
  watcher.shared = shared;
  if (watcher.upstream_watch == nullptr) return;
  watcher.upstream_watch->Remove(watcher);
  Assign(watcher);
  watcher.session->Serve(watcher, context_.clock.Now());
}

void Hub::OnEvents(UpstreamWatch& watch) {
  saved_responses_ += WatchersAfterFirst(watch);
  const Instant now = context_.clock.Now();
  for (Watcher* watcher : watch.watchers()) {
    if (!watcher->behind) watcher->session->Serve(*watcher, now);
  }
  const Revision first = watch.log().first();
  watch.LimitBuffer(buffer_bytes_);
  if (watch.log().first() == first) return;
  for (Watcher* watcher : CopyOfWatchers(watch)) {
    if (watcher->behind && watcher->next < watch.log().first()) watch.Remove(*watcher);
  }
}

void Hub::OnProgress(UpstreamWatch& watch, bool periodic) {
  for (Watcher* watcher : watch.watchers()) watcher->session->OnProgress(*watcher, periodic);
}

void Hub::OnCompacted(UpstreamWatch& watch, Revision revision) {
  for (Watcher* watcher : CopyOfWatchers(watch)) {
    if (watcher->from() < revision) watcher->session->OnCompacted(*watcher, revision);
  }
}

// After a compaction, clients read everything again, which is what they must do here.
void Hub::OnHistoryBroken(UpstreamWatch& watch, Revision revision) {
  for (Watcher* watcher : CopyOfWatchers(watch)) watcher->session->OnCompacted(*watcher, revision);
}

void Hub::OnRejected(UpstreamWatch& watch, const absl::Status& reason) {
  if (!watch.shared()) {
    for (Watcher* watcher : CopyOfWatchers(watch)) watcher->session->Cancel(*watcher, reason);
  } else if (NeedsLogin(reason) && watch.CountRejection() < kMaxRejections) {
    // If the login fails, the permission check handles that.
    credential_.Renew(watch.caller().token, [this](const absl::Status& renewed) {
      check_due_ = check_due_ || !renewed.ok();
    });
  } else {
    LogWarning("shared watch rejected, using one watch for each watcher cause={}", Message(reason));
    for (Watcher* watcher : CopyOfWatchers(watch)) {
      watcher->may_share = false;
      Move(*watcher, /*shared=*/false);
    }
  }
}

void Hub::Tick() {
  executor_.After(kHubTick, [this] { Tick(); });
  ++ticks_;
  for (const auto& [spec, watches] : shared_watches_) {
    if (watches.size() > 1) Merge(watches);
  }
  CloseIdleWatches();
  size_t bytes = 0;
  for (UpstreamWatch& watch : watches_) {
    Maintain(watch);
    bytes += watch.log().bytes();
  }
  buffer_bytes_ = bytes > options_.total_bytes ? 0 : options_.watch_buffer_bytes;
  for (Session* session : sessions_) session->Tick();
  CheckPermissions();
}

void Hub::Maintain(UpstreamWatch& watch) {
  if (ticks_ % kTicksPerSecond == 0) watch.DropOldEvents();
  watch.PollProgress();
  if (watch.Downtime() > kMaxDowntime) {
    for (Watcher* watcher : watch.watchers()) watcher->session->GiveUp();
  }
  if (!watch.NeedsOpening() || (watch.shared() && credential_.logging_in())) return;
  watch.Open(watch.shared() ? Caller{credential_.token()} : watch.caller());
}

void Hub::Merge(const std::vector<UpstreamWatch*>& watches) {
  UpstreamWatch* lead = std::ranges::max(watches, {}, [](const UpstreamWatch* watch) {
    return std::tuple(watch->current(), watch->current() ? watch->watchers().size() : 0,
                      watch->log().through());
  });
  const Instant now = context_.clock.Now();
  for (UpstreamWatch* watch : watches) {
    if (watch == lead || watch->log().through() + 1 < lead->log().first()) continue;
    for (Watcher* watcher : CopyOfWatchers(*watch)) {
      if (watcher->behind && watcher->next < lead->log().first()) continue;
      watch->Remove(*watcher);
      lead->Add(*watcher);
      watcher->session->Serve(*watcher, now);
    }
  }
}

void Hub::CloseIdleWatches() {
  watches_.remove_if([this](UpstreamWatch& watch) {
    if (!watch.watchers().empty()) return false;
    if (watch.shared()) {
      const auto siblings = shared_watches_.find(watch.spec());
      std::erase(siblings->second, &watch);
      if (siblings->second.empty()) shared_watches_.erase(siblings);
    }
    return true;
  });
}

void Hub::CheckSoon() {
  if (!std::exchange(check_due_, true)) executor_.Defer([this] { CheckPermissions(); });
}

void Hub::CheckPermissions() {
  const bool credential_fails =
      permissions_.mode() == PermissionCache::Mode::kRolesUnreadable && credential_.exists();
  if (permissions_.mode() == PermissionCache::Mode::kUnknown) check_due_ = true;
  if (ticks_ % kTicksPerSecond == 0 && (credential_fails || !sessions_.empty())) check_due_ = true;
  if (permissions_.checking() || !std::exchange(check_due_, false)) return;
  std::set<std::string> users;
  for (const Session* session : sessions_) users.insert(session->user());
  users.erase("");
  permissions_.Check(std::move(users), [this] {
    for (Session* session : sessions_) {
      const auto& watchers = session->watchers();
      for (auto next = watchers.begin(); next != watchers.end();) ApplyPermissions(*next++->second);
    }
  });
}

void Hub::ApplyPermissions(Watcher& watcher) {
  // The cluster's check at admission may be newer than the permission cache.
  if (watcher.admitted_at >= permissions_.checked_at()) return;
  Session& session = *watcher.session;
  const PermissionCache::Decision decision =
      permissions_.Decide(session.user(), watcher.spec.range());
  if (decision == PermissionCache::Decision::kUnchecked) return;
  if (decision == PermissionCache::Decision::kDenied) {
    return session.Cancel(watcher, errors::PermissionDenied());
  }
  const bool allowed = decision == PermissionCache::Decision::kAllowed;
  if (allowed && permissions_.mode() == PermissionCache::Mode::kRolesReadable &&
      !session.LoggedInWith(permissions_.PasswordVersion(session.user()))) {
    return session.Cancel(watcher, errors::InvalidToken());
  }
  if (allowed) watcher.trusted_until = permissions_.checked_at() + kTrustTime;
  const bool shared = allowed && watcher.may_share;
  if (shared != watcher.shared) Move(watcher, shared);
  if (watcher.behind) session.Wake();
}

}  // namespace quorate::proxy
