#include "member/peer/transport.h"

#include <gmock/gmock.h>

#include <list>

#include "member/peer/discovery.h"
#include "member/peer/handshake.h"
#include "tests/member/peer/node.h"
#include "tests/support/from_text.h"
#include "tests/support/loop_thread.h"
#include "tests/support/matchers.h"
#include "tests/support/test_ca.h"

namespace quorate::peer {
namespace {

using enum absl::StatusCode;
using std::chrono::milliseconds;
using testing::ElementsAre;

admin::v1::HintAddressesRequest HintOf(const Node& node, const std::string& address) {
  admin::v1::HintAddressesRequest request;
  auto& hint = *request.add_hints();
  hint.set_member_id(Raw(node.id()));
  hint.set_address(address);
  return request;
}

std::string Frame(const std::string& bytes) {
  return std::string({0, 0, 0, static_cast<char>(bytes.size())}) + bytes;
}

class TransportTest : public testing::Test {
 protected:
  void TearDown() override { thread_.Stop(); }

  Node& Add(const api::PeerIdentity& identity, net::TlsContext* tls = nullptr,
            net::Socket socket = ListenOnLoopback()) {
    return *thread_.Run([&] {
      return &nodes_.emplace_back(thread_.loop(), identity, tls, tick_, std::move(socket));
    });
  }

  void Remove(const Node& node) {
    thread_.Run([&] { nodes_.remove_if([&](const Node& each) { return &each == &node; }); });
  }

  void List(Node& node, const std::vector<api::Member>& peers) {
    thread_.Run([&] { node.transport.SetPeers(peers); });
  }

  bool Connect(const Node& a, const Node& b) {
    return thread_.Await([&] { return a.Sees(b) && b.Sees(a); });
  }

  bool Delivers(Node& from, Node& to) {
    thread_.Run([&] {
      to.heard.clear();
      from.Say(to, "ping");
    });
    return thread_.Await([&] { return !to.heard.empty(); });
  }

  net::TlsContext* Tls(const pki::KeyPair& pair) {
    return contexts_.emplace_back(net::TlsContext::Load(ca_.Options(pair)).value()).get();
  }

  // One attempt, as member 1.
  absl::Status TryDial(net::TlsContext* tls, const api::Member& peer) {
    std::optional<absl::Status> result;
    std::optional<Dial> dial;
    thread_.Run([&] {
      dial.emplace(thread_.loop(), tls, *net::Url::Parse(peer.peer_urls(0)),
                   *net::Address::Parse("127.0.0.1", 0));
      dial->Start(MakeHello(IdentityOf(1), MemberId{peer.id()}),
                  [&](const absl::StatusOr<api::Welcome>& welcome) { result = welcome.status(); });
    });
    EXPECT_TRUE(thread_.Await([&] { return result.has_value(); }));
    thread_.Run([&] { dial.reset(); });
    return result.value_or(absl::UnknownError("no result"));
  }

  absl::StatusOr<admin::v1::JoinRequest> Discover(const std::vector<const Node*>& others,
                                                  Duration patience) {
    Discovery::Options options{
        .own_peer_urls = {"http://new:1"}, .incarnation = Incarnation{5}, .patience = patience};
    for (const Node* node : others) {
      options.others.push_back(*net::Url::Parse(node->At().peer_urls(0)));
    }
    std::promise<absl::StatusOr<admin::v1::JoinRequest>> promise;
    std::optional<Discovery> discovery;
    thread_.Run([&] {
      discovery.emplace(thread_.loop(), nullptr, options,
                        [&](auto join) { promise.set_value(std::move(join)); });
    });
    auto result = promise.get_future().get();
    thread_.Run([&] { discovery.reset(); });
    return result;
  }

  static void ListNewcomer(Node& node, uint64_t index, uint64_t id) {
    node.view.set_member_id(node.self.member_id());
    node.view.mutable_configuration()->set_index(index);
    api::Member& member = *node.view.mutable_configuration()->add_members();
    member.set_id(id);
    member.add_peer_urls("http://new:1");
  }

  LoopThread thread_;
  // So long that no link times out, unless a test shortens it.
  Duration tick_ = std::chrono::hours(1);
  TestCa ca_;
  std::list<std::unique_ptr<net::TlsContext>> contexts_;
  std::list<Node> nodes_;
};

TEST_F(TransportTest, OneSideKnowingTheOtherIsEnough) {
  Node& a = Add(IdentityOf(1));
  Node& b = Add(IdentityOf(2));
  List(a, {b.At("http://localhost")});
  ASSERT_TRUE(Connect(a, b));
  EXPECT_TRUE(Delivers(a, b));
  EXPECT_TRUE(Delivers(b, a));
}

TEST_F(TransportTest, SimultaneousDialsSettleOnOneLink) {
  for (uint64_t round = 1; round <= 20; ++round) {
    Node& a = Add(IdentityOf(10));
    Node& b = Add(IdentityOf(round % 2 == 0 ? 5 : 15));
    thread_.Run([&] {
      a.transport.SetPeers({b.At()});
      b.transport.SetPeers({a.At()});
    });
    ASSERT_TRUE(thread_.Await([&] {
      return a.Sees(b) && b.Sees(a) && a.transport.connection_count() == 1 &&
             b.transport.connection_count() == 1;
    }));
    EXPECT_TRUE(Delivers(a, b) && Delivers(b, a));
    EXPECT_EQ(thread_.Run([&] { return a.disconnects + b.disconnects; }), 0);
    Remove(a);
    Remove(b);
  }
}

TEST_F(TransportTest, CarriesLargeMessagesInOrderOverTlsToAHintedAddress) {
  Node& a = Add(IdentityOf(1), Tls(ca_.Issue("a", "a.test")));
  // The URL's name resolves to 127.0.0.1, where nothing listens.
  Node& b = Add(IdentityOf(2), Tls(ca_.Issue("b", "localhost")), ListenOnLoopback("127.0.0.2"));
  List(a, {b.At("https://localhost")});
  ASSERT_OK(thread_.Run([&] { return a.transport.Hint(HintOf(b, "127.0.0.2")); }));
  ASSERT_TRUE(Connect(a, b));
  const std::vector<std::string> sent = {"small", std::string(9 << 20, 'x'), "", "last"};
  thread_.Run([&] {
    for (const std::string& text : sent) a.Say(b, text);
  });
  EXPECT_TRUE(thread_.Await([&] { return b.heard == sent; }));
}

TEST_F(TransportTest, RepliesAndHeartbeatsOvertakeBulkWhichKeepsItsOrder) {
  Node& a = Add(IdentityOf(1));
  Node& b = Add(IdentityOf(2));
  List(a, {b.At()});
  ASSERT_TRUE(Connect(a, b));
  auto entries = FromText<api::PeerMessage>("raft { append { previous { index: 4 } round: 1 } }");
  entries.mutable_raft()->mutable_append()->add_entries()->mutable_command()->resize(1 << 20);
  thread_.Run([&] {
    a.transport.Send(b.id(), entries);
    a.Say(b, "write");
    for (const char* text :
         {"raft { append { previous { index: 5 } round: 2 } }", "change_reply { }",
          "dismissal { incarnation: 1 }", "raft { vote_reply { } }", "lease_answer { }"}) {
      a.transport.Send(b.id(), FromText<api::PeerMessage>(text));
    }
  });
  ASSERT_TRUE(thread_.Await([&] { return b.heard.size() == 9; }));
  EXPECT_THAT(
      b.heard,
      ElementsAre("0 entries after 0 in round 1", "0 entries after 0 in round 2",
                  "raft { vote_reply { } }", "lease_answer { }", "1 entries after 4 in round 1",
                  "write", "0 entries after 5 in round 2", "change_reply { }", "dismissed"));
}

// With a peer of either version that has stopped reading, as if its link were very slow.
TEST_F(TransportTest, LittleBulkIsAheadOfAVoteWhateverTheKernelWouldTake) {
  Node& a = Add(IdentityOf(1));
  for (const uint32_t version : {1, 2}) {
    const MemberId peer{10 + version};
    api::Hello hello = MakeHello(IdentityOf(Raw(peer)), a.id());
    hello.set_newest_version(version);
    RawClient slow(a.port);
    slow.Send(Frame(hello.SerializeAsString()));
    ASSERT_TRUE(thread_.Await([&] { return a.connected.contains(peer); }));
    api::PeerMessage write;
    write.mutable_proposals()->add_commands(std::string(100 << 10, 'x'));
    for (int i = 0; i < 100; ++i) thread_.Run([&] { a.transport.Send(peer, write); });
    const auto vote = FromText<api::PeerMessage>("raft { term: 77 vote_reply { granted: true } }");
    thread_.Run([&] { a.transport.Send(peer, vote); });

    const std::string ahead = slow.ReadThrough(vote.SerializeAsString());
    EXPECT_TRUE(ahead.ends_with(vote.SerializeAsString()));
    EXPECT_LT(ahead.size(), version == 1 ? 1536 << 10 : 384 << 10);
    EXPECT_EQ(ahead.find("\xF8\x7F\x04") != ahead.npos, version == 2);
    if (version == 1) {
      write.mutable_proposals()->set_commands(0, "the last write");
      thread_.Run([&] { a.transport.Send(peer, write); });
      const std::string all = ahead + slow.ReadThrough("the last write");
      EXPECT_GE(std::ranges::count(all, 'x'), 100 * (100 << 10));
    }
  }
}

TEST(SendWindow, FollowsWhatTheLinkCarries) {
  constexpr size_t kAck = SendWindow::kAckBytes;
  SendWindow window(milliseconds(250));
  Instant now;
  // Keeps the window full while the link carries `acks` times 64 KiB a second.
  const auto on_its_way = [&](int acks) {
    size_t bytes = 0;
    for (int i = 0; i < 2 * acks; ++i, now += Duration(std::chrono::seconds(1)) / acks) {
      const size_t room = window.Room(now);
      window.OnSent(room);
      window.OnAck(now);
      bytes += room - kAck;
    }
    for (size_t left = bytes; left > 0; left -= kAck) window.OnAck(now);
    now += std::chrono::seconds(1);
    return bytes / kAck;
  };
  EXPECT_NEAR(on_its_way(2000), 500, 2);
  EXPECT_NEAR(on_its_way(64), 16, 2);
  EXPECT_EQ(on_its_way(4), 3);
}

TEST_F(TransportTest, ChecksCertificatesBothWays) {
  const Node& b = Add(IdentityOf(2), Tls(ca_.Issue("b", "b.test")));
  net::TlsContext* tls = Tls(ca_.Issue("a"));
  EXPECT_OK(TryDial(tls, b.At("https://b.test")));
  EXPECT_THAT(TryDial(tls, b.At("https://c.test")), Fails(kUnauthenticated, "hostname mismatch"));
  EXPECT_FALSE(TryDial(Tls(TestCa().Issue("a")), b.At("https://b.test")).ok());
  EXPECT_FALSE(TryDial(nullptr, b.At("http://b.test")).ok());
  EXPECT_THAT(TryDial(nullptr, b.At("https://b.test")), Fails(kFailedPrecondition, "--peer-cert"));
  EXPECT_EQ(thread_.Run([&] { return b.connects; }), 1);
}

TEST_F(TransportTest, AStaleHintDoesNotBlockDns) {
  Node& a = Add(IdentityOf(1));
  const Node& b = Add(IdentityOf(2));
  const net::Socket never_responds = ListenOnLoopback("127.0.0.2", b.port);
  ASSERT_OK(thread_.Run([&] { return a.transport.Hint(HintOf(b, "127.0.0.2")); }));
  List(a, {b.At("http://localhost")});
  EXPECT_TRUE(Connect(a, b));
}

TEST_F(TransportTest, ANewHintReplacesALinkThatStillSeemsAlive) {
  Node& a = Add(IdentityOf(1));
  const Node& old = Add(IdentityOf(2));
  List(a, {old.At()});
  ASSERT_TRUE(Connect(a, old));
  Node& moved = Add(IdentityOf(2), nullptr, ListenOnLoopback("127.0.0.2", old.port));
  EXPECT_THAT(thread_.Run([&] { return a.transport.Hint(HintOf(moved, "localhost")); }),
              Fails(kInvalidArgument, "not an IP address"));
  ASSERT_OK(thread_.Run([&] { return a.transport.Hint(HintOf(moved, "127.0.0.2")); }));
  ASSERT_TRUE(thread_.Await([&] { return a.connects == 2; }));
  EXPECT_TRUE(Delivers(a, moved));
}

TEST_F(TransportTest, RedialsUntilABlankMemberHasJoinedAndAfterItRestarts) {
  Node& a = Add(IdentityOf(1));
  Node& b = Add(IdentityOf(2, 1, /*cluster=*/0));
  EXPECT_THAT(TryDial(nullptr, b.At()), Fails(kFailedPrecondition, "no cluster yet"));
  List(a, {b.At()});
  thread_.Run([&] { b.self = IdentityOf(2); });
  ASSERT_TRUE(Connect(a, b));

  const uint16_t port = b.port;
  Remove(b);
  ASSERT_TRUE(thread_.Await([&] { return a.disconnects == 1; }));
  EXPECT_TRUE(Connect(a, Add(IdentityOf(2), nullptr, ListenOnLoopback("127.0.0.1", port))));
}

TEST_F(TransportTest, DropsASilentLinkAndKeepsAnIdleOne) {
  tick_ = milliseconds(50);
  Node& a = Add(IdentityOf(1));
  const Node& idle = Add(IdentityOf(2));
  List(a, {idle.At()});
  ASSERT_TRUE(Connect(a, idle));
  RawClient silent(a.port);
  silent.Send(Frame(MakeHello(IdentityOf(3), a.id()).SerializeAsString()));
  silent.ReadToEnd();
  EXPECT_TRUE(thread_.Await([&] { return a.disconnects == 1; }));
  EXPECT_EQ(thread_.Run([&] { return idle.disconnects; }), 0);
}

TEST_F(TransportTest, DropsWhatOverflowsTheQueueAndSaysSo) {
  constexpr size_t kMessage = 4 << 20;
  tick_ = milliseconds(200);
  Node& a = Add(IdentityOf(1));
  Node& b = Add(IdentityOf(2));
  List(a, {b.At()});
  ASSERT_TRUE(Connect(a, b));
  thread_.Run([&] {
    for (int i = 0; i < 20; ++i) a.Say(b, std::string(kMessage, 'x'));
  });
  ASSERT_TRUE(thread_.Await([&] { return a.connects == 2; }));
  thread_.Run([&] { a.Say(b, "after"); });
  ASSERT_TRUE(thread_.Await([&] { return !b.heard.empty() && b.heard.back() == "after"; }));
  EXPECT_EQ(b.heard.size(), Link::kMaxBacklog / kMessage + 1);
}

TEST_F(TransportTest, WritesOutToAMemberThatIsNoLongerListedAndWhileDraining) {
  Node& a = Add(IdentityOf(1));
  Node& b = Add(IdentityOf(2));
  List(a, {b.At()});
  ASSERT_TRUE(Connect(a, b));
  List(a, {});
  thread_.Run([&] {
    a.Say(b, std::string(8 << 20, 'x'));
    a.transport.Drain();
  });
  ASSERT_TRUE(thread_.Await([&] { return a.transport.connection_count() == 0; }));
  EXPECT_TRUE(thread_.Await([&] { return b.heard.size() == 1 && !b.Sees(a); }));
}

TEST_F(TransportTest, AnotherDiskWithTheSameIdGetsOnlyItsRemovalNotice) {
  Node& a = Add(IdentityOf(1));
  Node& real = Add(IdentityOf(2, 1));
  Node& wiped = Add(IdentityOf(2, 2));
  List(a, {real.At()});
  ASSERT_TRUE(Connect(a, real));
  List(wiped, {a.At()});
  ASSERT_TRUE(Connect(a, wiped));
  thread_.Run([&] {
    api::PeerMessage message;
    message.mutable_dismissal()->set_incarnation(2);
    a.Say(real, "entries");
    a.transport.Send(wiped.id(), message);
  });
  ASSERT_TRUE(thread_.Await([&] { return !real.heard.empty() && !wiped.heard.empty(); }));
  EXPECT_THAT(real.heard, ElementsAre("entries"));
  EXPECT_THAT(wiped.heard, ElementsAre("dismissed"));
}

TEST_F(TransportTest, ConnectionsWithoutAHandshakeHarmNoMember) {
  Node& a = Add(IdentityOf(1));
  const std::string hello = Frame(MakeHello(IdentityOf(3), a.id()).SerializeAsString());
  for (const std::string& junk :
       {std::string("GET / HTTP/1.1\r\n\r\n"), Frame("\xff"), hello + Frame("\xff")}) {
    RawClient unidentified(a.port);
    unidentified.Send(junk);
    unidentified.ReadToEnd();
  }
  std::list<RawClient> idlers;
  for (int i = 0; i < 200; ++i) idlers.emplace_back(a.port);
  Node& b = Add(IdentityOf(2));
  List(b, {a.At()});
  ASSERT_TRUE(Connect(a, b));
  EXPECT_TRUE(Delivers(b, a));
}

TEST_F(TransportTest, DiscoveryTrustsTheNewestConfiguration) {
  Node& lagging = Add(IdentityOf(1));
  Node& current = Add(IdentityOf(2));
  thread_.Run([&] {
    ListNewcomer(lagging, /*index=*/3, /*id=*/30);
    ListNewcomer(current, /*index=*/4, /*id=*/40);
  });
  EXPECT_EQ(Discover({&lagging, &current}, {}).value().member_id(), 40);
  EXPECT_EQ(Discover({&current, &lagging}, {}).value().member_id(), 40);
}

TEST_F(TransportTest, DiscoveryAsksAgainForAWhile) {
  Node& a = Add(IdentityOf(1));
  const Node& blank = Add(IdentityOf(0, 1, 0));
  EXPECT_THAT(Discover({&blank}, {}), Fails(kUnavailable, "no cluster yet"));
  EXPECT_THAT(Discover({&a, &blank}, {}), Fails(kNotFound, "http://new:1"));
  thread_.Run([&] { thread_.loop().After(milliseconds(100), [&] { ListNewcomer(a, 4, 40); }); });
  EXPECT_EQ(Discover({&a, &blank}, std::chrono::minutes(1)).value().member_id(), 40);
}

}  // namespace
}  // namespace quorate::peer
