#pragma once

#include <memory>
#include <optional>
#include <string>

#include "member/peer/dial.h"

namespace quorate::peer {

// Keeps dialling a peer at one URL, by DNS or at a hinted address. Each redialer retries on its
// own, so a stale or slow address never delays another address.
class Redialer {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;
    virtual api::PeerIdentity identity() const = 0;
    virtual bool IsConnected(MemberId peer) const = 0;
    // In quotes, for the log.
    virtual std::string NameOf(MemberId peer) const = 0;
    // Must establish the link, and must not destroy the redialer.
    virtual void AddLink(std::unique_ptr<Link> link, const api::PeerIdentity& peer) = 0;
  };

  Redialer(net::EventLoop& loop, net::TlsContext* tls, Owner& owner, MemberId peer, net::Url url,
           std::optional<net::Address> hint);

  // Dials after `delay`, and again with back-off, for as long as the peer is not connected.
  void DialAfter(Duration delay);
  // Like DialAfter, but makes the first attempt now, even if the peer seems connected.
  void DialNow();

  MemberId peer() const { return peer_; }
  const net::Url& url() const { return dial_.url(); }
  const std::optional<net::Address>& hint() const { return dial_.hint(); }

 private:
  void Schedule(Duration delay);
  void Attempt();
  void OnFailure(const absl::Status& cause);

  net::EventLoop& loop_;
  Owner& owner_;
  const MemberId peer_;
  Dial dial_;
  Duration backoff_{};
  absl::Status last_failure_;
  std::optional<net::LifetimeToken> timer_;
};

}  // namespace quorate::peer
