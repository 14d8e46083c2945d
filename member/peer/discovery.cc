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
    : loop_(loop), options_(std::move(options)), reply_(std::move(reply)) {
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
  if (!newest_) {
    return Conclude(absl::UnavailableError(fmt::format(
                        "no other member of --initial-cluster answered ({}); check their peer URLs "
                        "and that they run",
                        failure_)),
                    options_.patience);
  }
  auto result = FindSelf(*newest_, options_.own_peer_urls, options_.incarnation);
  if (absl::IsUnavailable(result.status())) return ResolveAndFindSelf();
  Conclude(std::move(result), options_.patience);
}

void Discovery::ResolveAndFindSelf() {
  std::vector<std::string> urls = options_.own_peer_urls;
  for (const api::Member& member : newest_->configuration().members()) {
    urls.insert(urls.end(), member.peer_urls().begin(), member.peer_urls().end());
  }
  const auto resolved = std::make_shared<net::HostAddresses>();
  loop_.OffloadDetached(
      [resolved, names = net::NamesToResolve(urls)] { *resolved = net::LookUpNames(names); },
      timer_.emplace().Guard([this, resolved] {
        auto result = FindSelf(*newest_, options_.own_peer_urls, options_.incarnation, *resolved);
        const bool unresolved = absl::IsUnavailable(result.status());
        Conclude(std::move(result),
                 std::max(options_.patience, unresolved ? net::kResolvePatience : Duration{}));
      }));
}

void Discovery::Conclude(absl::StatusOr<admin::v1::JoinRequest> result, Duration patience) {
  if (!result.ok() && Instant::clock::now() < start_ + patience) {
    return loop_.After(kPause, timer_.emplace().Guard([this] { BeginRound(); }));
  }
  timer_.reset();
  std::exchange(reply_, nullptr)(std::move(result));
}

}  // namespace quorate::peer
