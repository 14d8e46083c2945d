#include "member/peer/redialer.h"

#include <algorithm>

#include "member/common/base/log.h"
#include "member/peer/handshake.h"

namespace quorate::peer {
namespace {

constexpr Duration kFirstBackoff = std::chrono::milliseconds(25);
// A member that has just joined waits for the leader's next attempt.
constexpr Duration kMaxBackoff = std::chrono::milliseconds(400);

}  // namespace

Redialer::Redialer(net::EventLoop& loop, net::TlsContext* tls, Owner& owner, MemberId peer,
                   net::Url url, std::optional<net::Address> hint)
    : loop_(loop), owner_(owner), peer_(peer), dial_(loop, tls, std::move(url), hint) {}

void Redialer::DialAfter(Duration delay) {
  backoff_ = {};
  Schedule(delay);
}

void Redialer::DialNow() {
  backoff_ = {};
  Attempt();
}

void Redialer::Schedule(Duration delay) {
  loop_.After(delay, timer_.emplace().Guard([this] {
    if (!owner_.IsConnected(peer_)) Attempt();
  }));
}

void Redialer::Attempt() {
  if (dial_.busy()) return;
  dial_.Start(MakeHello(owner_.identity(), peer_),
              [this](const absl::StatusOr<api::Welcome>& welcome) {
                if (!welcome.ok()) return OnFailure(welcome.status());
                last_failure_ = absl::OkStatus();
                owner_.AddLink(dial_.TakeLink(), welcome->sender());
              });
}

void Redialer::OnFailure(const absl::Status& cause) {
  if (owner_.IsConnected(peer_)) return;
  if (std::exchange(last_failure_, cause) != cause) {
    LogWarning("peer unreachable, will retry peer={:x} url={} hint={} name={} cause={}", Raw(peer_),
               url().text, hint() ? hint()->ip() : "none", owner_.NameOf(peer_), Message(cause));
  }
  backoff_ = std::clamp(2 * backoff_, kFirstBackoff, kMaxBackoff);
  Schedule(backoff_);
}

}  // namespace quorate::peer
