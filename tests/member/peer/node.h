#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "member/peer/transport.h"
#include "tests/support/loopback.h"

namespace quorate::peer {

inline api::PeerIdentity IdentityOf(uint64_t member, uint64_t incarnation = 1,
                                    uint64_t cluster = 100) {
  api::PeerIdentity identity;
  identity.set_cluster_id(cluster);
  identity.set_member_id(member);
  identity.set_incarnation(incarnation);
  return identity;
}

inline std::string Describe(const api::PeerMessage& message) {
  if (message.has_dismissal()) return "dismissed";
  if (message.has_proposals()) return message.proposals().commands(0);
  if (!message.raft().has_append()) return message.ShortDebugString();
  const api::RaftMessage::Append& append = message.raft().append();
  return fmt::format("{} entries after {} in round {}", append.entries_size(),
                     append.previous().index(), append.round());
}

// A transport that listens on loopback, and a member that records what it is told.
struct Node final : Local {
  Node(net::EventLoop& loop, api::PeerIdentity who, net::TlsContext* tls, Duration tick,
       net::Socket socket)
      : self(std::move(who)), port(socket.local_address().port()), transport(loop, tls, tick) {
    transport.Start(*this);
    transport.Serve(std::move(socket), tls != nullptr);
  }

  // This node as others list it. `origin` is a URL without its port.
  api::Member At(std::string_view origin = "http://127.0.0.1") const {
    api::Member member;
    member.set_id(self.member_id());
    member.set_incarnation(self.incarnation());
    member.add_peer_urls(fmt::format("{}:{}", origin, port));
    return member;
  }

  MemberId id() const { return MemberId{self.member_id()}; }
  bool Sees(const Node& other) const { return connected.contains(other.id()); }

  void Say(const Node& to, const std::string& text) {
    api::PeerMessage message;
    message.mutable_proposals()->add_commands(text);
    transport.Send(to.id(), message);
  }

  api::PeerIdentity identity() const override { return self; }
  admin::v1::InspectResponse Inspect() const override { return view; }
  void Receive(MemberId /*from*/, Incarnation /*incarnation*/,
               api::PeerMessage&& message) override {
    heard.push_back(Describe(message));
  }
  void OnConnected(MemberId peer) override {
    connected.insert(peer);
    ++connects;
  }
  void OnDisconnected(MemberId peer) override {
    connected.erase(peer);
    ++disconnects;
  }

  api::PeerIdentity self;
  admin::v1::InspectResponse view;
  const uint16_t port;
  std::set<MemberId> connected;
  int connects = 0;
  int disconnects = 0;
  std::vector<std::string> heard;
  Transport transport;
};

}  // namespace quorate::peer
