#pragma once

#include <list>
#include <map>
#include <memory>
#include <vector>

#include "member/common/api/admin.pb.h"
#include "member/common/api/handshake.pb.h"
#include "member/common/api/peer.pb.h"
#include "member/common/net/acceptor.h"
#include "member/common/net/lifetime.h"
#include "member/peer/link.h"
#include "member/peer/redialer.h"
#include "member/peer/traffic.h"
#include "member/replica/environment.h"

namespace quorate::peer {

// The member that a transport works for. host::Host explains the calls.
class Local {
 public:
  virtual ~Local() = default;
  virtual api::PeerIdentity identity() const = 0;
  virtual admin::v1::InspectResponse Inspect() const = 0;
  virtual void Receive(MemberId from, Incarnation incarnation, api::PeerMessage&& message) = 0;
  virtual void OnConnected(MemberId peer) = 0;
  virtual void OnDisconnected(MemberId peer) = 0;
};

// The connections between members. Either side dials, and a connection serves both directions, so
// one member that can find the other is enough. Heartbeats, votes and replies overtake entries,
// forwarded writes and snapshots (priority.h).
class Transport final : public replica::Transport, private Link::Owner, private Redialer::Owner {
 public:
  // `tls` is null if no peer uses https. A connection on which nothing arrives for six ticks is
  // replaced.
  Transport(net::EventLoop& loop, net::TlsContext* tls, Duration tick);
  ~Transport() override;

  // Call it before the loop runs. SetPeers and Send may come earlier.
  void Start(Local& local);
  // Takes connections from a socket that listens.
  void Serve(net::Socket listening, bool tls);

  void SetPeers(const std::vector<api::Member>& peers) override;
  void Send(MemberId to, const api::PeerMessage& message) override;
  void SendNow() override;

  // Replaces all address hints. Changes nothing if any hint is not an IP address. A hint may arrive
  // before its member is known.
  absl::Status Hint(const admin::v1::HintAddressesRequest& request);

  // Closes the ports, dials no more, and closes each connection once its output is written.
  void Drain();
  bool IsConnected(MemberId peer) const override { return senders_.contains(peer); }
  size_t connection_count() const { return links_.size(); }
  // One entry for each peer of the last SetPeers.
  const std::map<MemberId, Traffic>& traffic() const { return traffic_; }

 private:
  api::PeerIdentity identity() const override { return local_->identity(); }
  std::string NameOf(MemberId peer) const override;
  void AddLink(std::unique_ptr<Link> link, const api::PeerIdentity& peer) override;
  void OnFrame(Link& link, std::string_view frame) override;
  void OnRoundTrip(Link& link, Duration time) override;
  void OnClosed(Link& link, const absl::Status& reason) override;

  void Admit(net::Socket socket, const net::Address& remote, bool tls);
  void HandleHello(Link& link, std::string_view frame);
  std::unique_ptr<Link> Release(const Link& link);
  // The newest open link to `peer`. A link to the `preferred` incarnation comes first.
  Link* FindLink(MemberId peer, Incarnation preferred) const;
  // Null for a member that is not among the peers.
  Traffic* TrafficOf(MemberId peer);
  void ChooseSender(MemberId peer);
  void UpdateRedialers();
  void KeepRedialer(MemberId peer, const net::Url& url, const std::optional<net::Address>& hint,
                    std::list<Redialer>& old);
  Duration DialDelay(const Redialer& redialer) const;
  void Tick();

  net::EventLoop& loop_;
  net::TlsContext* tls_;
  const Duration tick_;
  Local* local_ = nullptr;
  bool draining_ = false;
  bool logged_since_tick_ = false;
  std::map<MemberId, api::Member> peers_;
  std::map<MemberId, Traffic> traffic_;
  std::map<MemberId, std::string> hints_;
  std::list<net::Acceptor> acceptors_;
  std::list<Redialer> redialers_;
  // All links but those being dialled. The established ones are in the order of their handshakes.
  std::vector<std::unique_ptr<Link>> links_;
  // The link on which each connected peer is sent its messages.
  std::map<MemberId, Link*> senders_;
  net::LifetimeToken lifetime_;
};

}  // namespace quorate::peer
