#include "member/proxy/hub.h"

#include <algorithm>

#include "member/common/api/access.pb.h"
#include "member/common/base/log.h"
#include "member/proxy/session.h"

namespace quorate::proxy {
namespace {

constexpr Duration kHubTick = std::chrono::milliseconds(100);
constexpr int kTicksPerSecond = 10;

// After this, a client is better off with an error than with silence.
constexpr Duration kLongestDowntime = std::chrono::seconds(30);

// When so many fresh tokens in a row are refused, the next one will be too.
constexpr int kMostRefusals = 5;

// For a loop that may take watchers away from the feed.
std::vector<Watcher*> CopyOfWatchers(const Feed& feed) { return feed.watchers(); }

}  // namespace

Hub::Hub(Executor& executor, const Clock& clock, Upstream& upstream, Credential& credential,
         const KeySpace& keys, Options options)
    : executor_(executor),
      context_{upstream, clock, keys, *this},
      credential_(credential),
      options_(options),
      warden_(credential, clock),
      room_(options.feed_room) {
  executor_.Defer([this] { Tick(); });
}

// It asks with the token itself, which a change of password voids. So the version that it is told
// is that of the password which gave the token.
void Hub::NoteLogin(const std::string& token, const std::string& user, Task done) {
  warden_.NoteLogin();
  if (!credential_.exists()) return done();
  using Response = admin::v1::PasswordVersionResponse;
  admin::v1::PasswordVersionRequest request;
  request.set_name(user);
  context_.upstream.Ask<Response>(
      kPasswordVersionPath, {.token = token, .timeout = kOwnTimeout}, request,
      [this, token, user, done = std::move(done)](absl::StatusOr<Response> found) mutable {
        if (absl::IsUnimplemented(found.status())) found.emplace();
        if (found.ok()) logins_.Add(token, {user, found->version()});
        done();
      });
}

Hub::Counts Hub::Count() const {
  Counts counts{.sessions = sessions_.size()};
  for (const Session* session : sessions_) {
    counts.watchers += session->watchers().size();
    counts.behind += session->behind_count();
  }
  for (const Feed& feed : feeds_) {
    ++(feed.shared() ? counts.shared_feeds : counts.private_feeds);
    counts.log_bytes += feed.log().bytes();
  }
  return counts;
}

// Only a guess, from the last check. The next one corrects it.
bool Hub::MayShare(const Session& session) const {
  if (warden_.mode() == Warden::Mode::kOpen) return session.caller().token.empty();
  return warden_.mode() != Warden::Mode::kBlind && credential_.exists() && !session.user().empty();
}

void Hub::Place(Watcher& watcher) {
  Feed* feed = FindFeed(watcher);
  if (feed == nullptr) {
    const bool current = !watcher.behind && watcher.next > header_.revision();
    feed = &feeds_.emplace_back(context_, watcher.subject, watcher.next, current, watcher.shared);
    if (watcher.shared) shared_feeds_[watcher.subject].push_back(feed);
    feed->Open(watcher.shared ? Caller{credential_.token()} : watcher.session->caller());
  }
  feed->Add(watcher);
}

// A feed that is still far from the watcher's revision would make it wait for others' history.
Feed* Hub::FindFeed(const Watcher& watcher) {
  const auto found = shared_feeds_.find(watcher.subject);
  if (!watcher.shared || found == shared_feeds_.end()) return nullptr;
  const auto feed = std::ranges::find_if(found->second, [&](const Feed* each) {
    return each->log().first() <= watcher.next &&
           (each->current() || watcher.next <= each->log().through() + 1);
  });
  return feed == found->second.end() ? nullptr : *feed;
}

void Hub::Move(Watcher& watcher, bool shared) {
  watcher.shared = shared;
  if (watcher.feed == nullptr) return;
  watcher.feed->Remove(watcher);
  Place(watcher);
  watcher.session->Serve(watcher, context_.clock.Now());
}

void Hub::OnEvents(Feed& feed) {
  const Instant now = context_.clock.Now();
  for (Watcher* watcher : feed.watchers()) {
    if (!watcher->behind) watcher->session->Serve(*watcher, now);
  }
  const Revision first = feed.log().first();
  feed.Bound(room_);
  if (feed.log().first() == first) return;
  for (Watcher* watcher : CopyOfWatchers(feed)) {
    if (watcher->behind && watcher->next < feed.log().first()) feed.Remove(*watcher);
  }
}

void Hub::OnProgress(Feed& feed, bool periodic) {
  for (Watcher* watcher : feed.watchers()) watcher->session->OnProgress(*watcher, periodic);
}

void Hub::OnCompacted(Feed& feed, Revision revision) {
  for (Watcher* watcher : CopyOfWatchers(feed)) {
    if (watcher->from() < revision) watcher->session->OnCompacted(*watcher, revision);
  }
}

// Clients answer a compaction by reading everything again, which is what they must do here.
void Hub::OnHistoryBroken(Feed& feed, Revision revision) {
  for (Watcher* watcher : CopyOfWatchers(feed)) watcher->session->OnCompacted(*watcher, revision);
}

void Hub::OnRefused(Feed& feed, const absl::Status& reason) {
  if (!feed.shared()) {
    for (Watcher* watcher : CopyOfWatchers(feed)) watcher->session->Cancel(*watcher, reason);
  } else if (NeedsLogin(reason) && feed.CountRefusal() < kMostRefusals) {
    // If there is no new token to be had, the check finds that out.
    credential_.Renew(feed.caller().token, [this](const absl::Status& renewed) {
      check_due_ = check_due_ || !renewed.ok();
    });
  } else {
    LogWarning("shared watch refused, its watchers get their own cause={}", Message(reason));
    for (Watcher* watcher : CopyOfWatchers(feed)) {
      watcher->may_share = false;
      Move(*watcher, /*shared=*/false);
    }
  }
}

void Hub::Tick() {
  executor_.After(kHubTick, [this] { Tick(); });
  ++ticks_;
  for (const auto& [subject, feeds] : shared_feeds_) {
    if (feeds.size() > 1) Merge(feeds);
  }
  CloseIdleFeeds();
  size_t bytes = 0;
  for (Feed& feed : feeds_) {
    Tend(feed);
    bytes += feed.log().bytes();
  }
  room_ = bytes > options_.total_bytes ? 0 : options_.feed_room;
  for (Session* session : sessions_) session->Tick();
  CheckPermissions();
}

void Hub::Tend(Feed& feed) {
  if (ticks_ % kTicksPerSecond == 0) feed.Age();
  feed.KeepAsking();
  if (feed.Downtime() > kLongestDowntime) {
    for (Watcher* watcher : feed.watchers()) watcher->session->GiveUp();
  }
  if (!feed.NeedsOpening() || (feed.shared() && credential_.logging_in())) return;
  feed.Open(feed.shared() ? Caller{credential_.token()} : feed.caller());
}

void Hub::Merge(const std::vector<Feed*>& feeds) {
  Feed* lead = std::ranges::max(feeds, {}, [](const Feed* feed) {
    return std::tuple(feed->current(), feed->current() ? feed->watchers().size() : 0,
                      feed->log().through());
  });
  const Instant now = context_.clock.Now();
  for (Feed* feed : feeds) {
    if (feed == lead || feed->log().through() + 1 < lead->log().first()) continue;
    for (Watcher* watcher : CopyOfWatchers(*feed)) {
      if (watcher->behind && watcher->next < lead->log().first()) continue;
      feed->Remove(*watcher);
      lead->Add(*watcher);
      watcher->session->Serve(*watcher, now);
    }
  }
}

void Hub::CloseIdleFeeds() {
  feeds_.remove_if([this](Feed& feed) {
    if (!feed.watchers().empty()) return false;
    if (feed.shared()) {
      const auto siblings = shared_feeds_.find(feed.subject());
      std::erase(siblings->second, &feed);
      if (siblings->second.empty()) shared_feeds_.erase(siblings);
    }
    return true;
  });
}

void Hub::CheckSoon() {
  if (!std::exchange(check_due_, true)) executor_.Defer([this] { CheckPermissions(); });
}

void Hub::CheckPermissions() {
  const bool credential_fails = warden_.mode() == Warden::Mode::kBlind && credential_.exists();
  if (warden_.mode() == Warden::Mode::kUnknown) check_due_ = true;
  if (ticks_ % kTicksPerSecond == 0 && (credential_fails || !sessions_.empty())) check_due_ = true;
  if (warden_.checking() || !std::exchange(check_due_, false)) return;
  std::set<std::string> users;
  for (const Session* session : sessions_) users.insert(session->user());
  users.erase("");
  warden_.Check(std::move(users), [this] {
    for (Session* session : sessions_) {
      const auto& watchers = session->watchers();
      for (auto next = watchers.begin(); next != watchers.end();) Judge(*next++->second);
    }
  });
}

void Hub::Judge(Watcher& watcher) {
  // The cluster's own word on a watcher may be newer than the warden's.
  if (watcher.admitted_at >= warden_.checked_at()) return;
  Session& session = *watcher.session;
  const Warden::Verdict verdict = warden_.Judge(session.user(), watcher.subject.range());
  if (verdict == Warden::Verdict::kUnchecked) return;
  if (verdict == Warden::Verdict::kDenied) {
    return session.Cancel(watcher, errors::PermissionDenied());
  }
  const bool allowed = verdict == Warden::Verdict::kAllowed;
  if (allowed && warden_.mode() == Warden::Mode::kGuarded &&
      !session.LoggedInWith(warden_.PasswordVersion(session.user()))) {
    return session.Cancel(watcher, errors::InvalidToken());
  }
  if (allowed) watcher.trusted_until = warden_.checked_at() + kTrustTime;
  const bool shared = allowed && watcher.may_share;
  if (shared != watcher.shared) Move(watcher, shared);
  if (watcher.behind) session.Wake();
}

}  // namespace quorate::proxy
