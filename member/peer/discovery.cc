#include "member/peer/discovery.h"

#include <algorithm>

#include "member/peer/handshake.h"

namespace quorate::peer {
namespace {

// How long a round waits for more members, which may have a newer configuration.
constexpr Duration kRoundTime = std::chrono::seconds(1);
constexpr Duration kPause = std::chrono::milliseconds(200);

}  // namespace

Discovery::Discovery(net::EventLoop& loop, net::TlsContext* tls, Options options,
                     Reply<admin::v1::JoinRequest> reply)
    : loop_(loop),
      options_(std::move(options)),
      deadline_(Instant::clock::now() + options_.patience),
      reply_(std::move(reply)) {
  for (const net::Url& url : options_.others) dials_.emplace_back(loop, tls, url, std::nullopt);
  BeginRound();
}

void Discovery::BeginRound() {
  for (Dial& dial : dials_) {
    if (dial.busy()) continue;
    dial.Start(MakeDiscoveryHello(), [this, &dial](const absl::StatusOr<api::Welcome>& welcome) {
      OnWelcome(dial, welcome);
    });
  }
  loop_.After(kRoundTime, timer_.emplace().Guard([this] { EndRound(); }));
}

void Discovery::OnWelcome(const Dial& dial, const absl::StatusOr<api::Welcome>& welcome) {
  if (!reply_) return;
  if (!welcome.ok()) {
    failure_ = fmt::format("{}: {}", dial.url().text, Message(welcome.status()));
  } else if (!newest_ || welcome->configuration().index() >= newest_->configuration().index()) {
    newest_ = *welcome;
  }
  if ((welcome.ok() && welcome->leads()) || std::ranges::none_of(dials_, &Dial::busy)) EndRound();
}

void Discovery::EndRound() {
  absl::StatusOr<admin::v1::JoinRequest> result = absl::UnavailableError(fmt::format(
      "no other member of --initial-cluster answered ({}); check their peer URLs and that they run",
      failure_));
  if (newest_) result = FindSelf(*newest_, options_.own_peer_urls, options_.incarnation);
  if (!result.ok() && Instant::clock::now() < deadline_) {
    return loop_.After(kPause, timer_.emplace().Guard([this] { BeginRound(); }));
  }
  timer_.reset();
  std::exchange(reply_, nullptr)(std::move(result));
}

}  // namespace quorate::peer
