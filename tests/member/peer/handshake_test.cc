#include "member/peer/handshake.h"

#include <gmock/gmock.h>

#include "tests/member/peer/node.h"
#include "tests/support/matchers.h"

namespace quorate::peer {
namespace {

using enum absl::StatusCode;

absl::Status Shake(const api::PeerIdentity& receiver, const api::Hello& hello) {
  return CheckWelcome(hello, MakeWelcome(receiver, hello));
}

TEST(Handshake, AcceptsOnlyTheMemberThatWasMeantOfTheSameCluster) {
  const api::Hello hello = MakeHello(IdentityOf(1), MemberId{2});
  EXPECT_OK(Shake(IdentityOf(2), hello));
  EXPECT_THAT(Shake(IdentityOf(3), hello), Fails(kFailedPrecondition, "reached member 3"));
  EXPECT_THAT(Shake(IdentityOf(2, 1, 0xbad), hello), Fails(kFailedPrecondition, "cluster bad"));
  EXPECT_THAT(Shake(IdentityOf(0, 1, 0), hello), Fails(kFailedPrecondition, "no cluster yet"));
  EXPECT_THAT(Shake(IdentityOf(2), MakeHello(IdentityOf(2), MemberId{2})),
              Fails(kFailedPrecondition, "no identity"));
}

TEST(Handshake, TheConnectingSideChecksTheWelcome) {
  const api::Hello hello = MakeHello(IdentityOf(1), MemberId{2});
  api::Welcome welcome = MakeWelcome(IdentityOf(2), hello);
  welcome.mutable_sender()->set_member_id(3);
  EXPECT_THAT(CheckWelcome(hello, welcome), Fails(kFailedPrecondition, "answered instead"));
  welcome.set_version(kNewestVersion + 1);
  EXPECT_THAT(CheckWelcome(hello, welcome), Fails(kFailedPrecondition, "not offered"));
}

TEST(Handshake, AgreesOnTheNewestCommonVersion) {
  api::Hello hello = MakeHello(IdentityOf(1), MemberId{2});
  hello.set_newest_version(kNewestVersion + 5);
  EXPECT_EQ(MakeWelcome(IdentityOf(2), hello).version(), kNewestVersion);
  hello.set_oldest_version(kNewestVersion + 1);
  EXPECT_THAT(Shake(IdentityOf(2), hello), Fails(kFailedPrecondition, "upgrade the older one"));
}

TEST(FindSelf, MatchesAllPeerUrlsAndTheIncarnation) {
  api::Welcome welcome = MakeWelcome(IdentityOf(1), MakeDiscoveryHello());
  api::Member& member = *welcome.mutable_configuration()->add_members();
  member.set_id(7);
  member.add_peer_urls("http://a:1");
  member.add_peer_urls("http://b:1");
  const std::vector<std::string> urls = {"http://b:1", "http://a:1"};

  const auto join = FindSelf(welcome, urls, Incarnation{9});
  ASSERT_OK(join);
  EXPECT_EQ(join->ShortDebugString(), "cluster_id: 100 member_id: 7 incarnation: 9");
  EXPECT_THAT(FindSelf(welcome, {"http://a:1"}, Incarnation{9}), Fails(kNotFound, "member add"));

  member.set_incarnation(9);
  EXPECT_OK(FindSelf(welcome, urls, Incarnation{9}));
  EXPECT_THAT(FindSelf(welcome, urls, Incarnation{8}),
              Fails(kFailedPrecondition, "another data directory"));
}

TEST(FindSelf, MatchesANameWithItsAddressIfThatIsUnambiguous) {
  api::Welcome welcome = MakeWelcome(IdentityOf(1), MakeDiscoveryHello());
  for (const int id : {1, 2}) {
    api::Member& member = *welcome.mutable_configuration()->add_members();
    member.set_id(id);
    member.add_peer_urls(fmt::format("http://10.0.0.{}:1", id));
  }
  const auto find = [&](const net::HostAddresses& resolved) {
    return FindSelf(welcome, {"http://a:1"}, Incarnation{9}, resolved);
  };
  EXPECT_THAT(find({}), Fails(kUnavailable, "does not resolve"));
  EXPECT_EQ(find({{"a", {"10.0.0.2"}}}).value().member_id(), 2);
  EXPECT_THAT(find({{"a", {"10.0.0.3"}}}), Fails(kNotFound, "member add"));
  EXPECT_THAT(find({{"a", {"10.0.0.1", "10.0.0.2"}}}), Fails(kFailedPrecondition, "several"));
}

}  // namespace
}  // namespace quorate::peer
