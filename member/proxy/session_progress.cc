// Progress at a revision promises that all events up to that revision have been sent, even though a
// session's watchers may use many upstream watches.
#include <algorithm>

#include "member/proxy/hub.h"
#include "member/proxy/session.h"

namespace quorate::proxy {
namespace {

// A barrier usually lasts one round trip. An upstream watch that has lost its member must not delay
// the other watches for long.
constexpr Duration kBarrierTimeout = std::chrono::milliseconds(500);

}  // namespace

Revision Session::Reached(const Watcher& watcher) {
  if (watcher.behind) return watcher.next - 1;
  return std::max(watcher.next - 1, watcher.upstream_watch->log().through());
}

void Session::OnProgress(Watcher& watcher, bool periodic) {
  if (progress_requested_at_) Wake();
  if (!periodic || !watcher.progress_notify || watcher.behind || client_.congested()) return;
  // This notification could pass the barrier, and the requested progress would then move the
  // watcher back.
  if (barrier_) return;
  const Header& header = watcher.upstream_watch->header();
  if (header.revision() == Reached(watcher) && watcher.start <= header.revision()) {
    watcher.sent_through = header.revision();
    etcd::SendResponse(client_, header, watcher.id);
  }
}

void Session::RequestProgress() {
  progress_requested_again_ = progress_requested_at_.has_value();
  if (!progress_requested_at_) progress_requested_at_ = hub_.context_.clock.Now();
  SettleProgress();
}

void Session::Tick() {
  if (!progress_requested_at_) return;
  const Instant now = hub_.context_.clock.Now();
  if (barrier_ && now - barrier_raised_at_ > kBarrierTimeout) {
    progress_requested_at_ = now;
    LiftBarrier();
  }
  Wake();
}

// Sets the barrier at the newest revision that any watcher has reached, once every upstream watch
// has had progress from its member since the client's request.
void Session::RaiseBarrier() {
  Revision newest = 0;
  bool ready = true;
  for (const auto& [id, watcher] : watchers_) {
    newest = std::max(newest, Reached(*watcher));
    if (watcher->behind) {
      ready = false;
    } else if (watcher->upstream_watch->confirmed_at() < *progress_requested_at_) {
      ready = false;
      watcher->upstream_watch->RequestProgress();
    }
  }
  if (!ready) return;
  barrier_ = newest;
  barrier_raised_at_ = hub_.context_.clock.Now();
}

void Session::LiftBarrier() {
  if (std::exchange(barrier_, std::nullopt)) Wake();
}

void Session::SettleProgress() {
  if (!progress_requested_at_) return;
  if (!barrier_) RaiseBarrier();
  if (!barrier_) return;
  bool reached = true;
  // As on a member, there is no response if there is no watcher, or if a watcher starts in the
  // future.
  bool responds = !watchers_.empty();
  Header header = hub_.header_;
  for (const auto& [id, watcher] : watchers_) {
    responds = responds && watcher->start <= *barrier_;
    if (watcher->upstream_watch != nullptr) header = watcher->upstream_watch->header();
    if (Reached(*watcher) >= *barrier_) continue;
    reached = false;
    if (!watcher->behind) watcher->upstream_watch->RequestProgress();
  }
  if (!reached) return;
  header.set_revision(*barrier_);
  if (responds) {
    for (const auto& [id, watcher] : watchers_)
      watcher->sent_through = std::max(watcher->sent_through, *barrier_);
    etcd::SendResponse(client_, header, etcd::kNoWatcher);
  }
  LiftBarrier();
  progress_requested_at_.reset();
  if (progress_requested_again_) RequestProgress();
}

}  // namespace quorate::proxy
