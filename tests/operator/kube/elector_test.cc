#include "operator/kube/elector.h"

#include "tests/operator/kube/fixture.h"

namespace quorate::kube {
namespace {

const Key kLeaseKey{"ns", "leader"};

class Electing : public KubeTest {
 protected:
  // Each has a client whose writes need leadership, as the operator's do.
  std::unique_ptr<Elector> Candidate(const std::string& name) {
    const auto on_change = [this, name](bool leading) {
      transitions_.Add((leading ? "+" : "-") + name);
    };
    return std::make_unique<Elector>(
        client_.With({.field_manager = name, .may_write = [] { return false; }}), clock_,
        ElectorOptions{kLeaseKey, name, {.retry = 5ms}, on_change});
  }

  std::unique_ptr<Elector> Leader(const std::string& name) {
    auto elector = Candidate(name);
    EXPECT_TRUE(transitions_.Reaches(1));
    return elector;
  }

  Json Spec() { return client_.Get(kLease, kLeaseKey).value()["spec"]; }

  void AwaitRequests(size_t count) {
    const size_t wanted = server_.Requests().size() + count;
    ASSERT_TRUE(Eventually([&] { return server_.Requests().size() >= wanted; }));
  }

  void RefuseWritesOf(const std::string& name) {
    RespondWith(1'000'000, Failure(500, "InternalError", "timed out"),
                [name](const Request& request) { return request.Query("fieldManager") == name; });
  }

  Log<std::string> transitions_;
};

TEST_F(Electing, TheFirstCandidateLeadsAndRenews) {
  const auto a = Leader("a");
  EXPECT_EQ(Spec(), Json({{"holderIdentity", "a"},
                          {"leaseDurationSeconds", 15},
                          {"leaseTransitions", 0},
                          {"acquireTime", "2027-01-15T08:00:00.000000Z"},
                          {"renewTime", "2027-01-15T08:00:00.000000Z"}}));
  clock_.Advance(9s);
  ASSERT_TRUE(Eventually([&] { return Spec()["renewTime"] == "2027-01-15T08:00:09.000000Z"; }));
  AwaitRequests(4);
  clock_.Advance(9s);
  EXPECT_TRUE(a->StillLeader());
  EXPECT_THAT(transitions_.All(), ElementsAre("+a"));
}

TEST_F(Electing, OnlyALeaderReleasesAndItsSuccessorNeedNotWait) {
  auto a = Leader("a");
  const auto b = Candidate("b");
  Candidate("c").reset();
  AwaitRequests(10);
  EXPECT_FALSE(b->StillLeader());
  EXPECT_EQ(Spec()["leaseTransitions"], 0);
  a.reset();
  ASSERT_TRUE(Eventually([&] { return b->StillLeader(); }));
  EXPECT_EQ(Spec()["leaseTransitions"], 1);
}

TEST_F(Electing, ALeaderThatCannotRenewStopsWritingBeforeAnotherStarts) {
  const auto a = Leader("a");
  const Client guarded = client_.With({.may_write = [&] { return a->StillLeader(); }});
  EXPECT_OK(guarded.Create(kPod, Named("early")));
  RefuseWritesOf("a");
  AwaitRequests(4);
  const auto b = Candidate("b");
  clock_.Advance(10s);
  EXPECT_THAT(guarded.Create(kPod, Named("late")), Fails(kCancelled, "not the leader"));
  ASSERT_TRUE(transitions_.Reaches(2));
  EXPECT_FALSE(b->StillLeader());
  ASSERT_TRUE(Eventually([&] {
    clock_.Advance(1s);
    return transitions_.All().size() > 2;
  }));
  EXPECT_THAT(transitions_.All(), testing::IsSupersetOf({"+a", "-a", "+b"}));
  EXPECT_EQ(Spec()["holderIdentity"], "b");
}

TEST_F(Electing, ALeaderStuckInACallStopsLeadingAndLaterReturns) {
  const auto a = Leader("a");
  RespondWith(1'000'000, kSilence);
  AwaitRequests(1);
  clock_.Advance(10s);
  EXPECT_FALSE(a->StillLeader());
  server_.Intercept(nullptr);
  EXPECT_TRUE(Eventually([&] { return a->StillLeader(); }));
}

TEST_F(Electing, ASlowRenewalCountsFromWhenItWasSent) {
  server_.Intercept([this](const Request& request) {
    if (request.method != "GET") clock_.Advance(10s);
    return std::nullopt;
  });
  const auto a = Candidate("a");
  AwaitRequests(6);
  EXPECT_EQ(Spec()["holderIdentity"], "a");
  EXPECT_THAT(transitions_.All(), IsEmpty());
}

TEST_F(Electing, TheLeasesOwnTimeStampsAreIgnored) {
  Json lease = Named("leader");
  lease["spec"] = {{"holderIdentity", "rival"},
                   {"leaseDurationSeconds", 15},
                   {"renewTime", "2001-01-01T00:00:00.000000Z"}};
  ASSERT_OK(client_.Create(kLease, lease));
  const auto a = Candidate("a");
  AwaitRequests(3);
  clock_.Advance(14s);
  AwaitRequests(3);
  EXPECT_EQ(Spec()["holderIdentity"], "rival");
  clock_.Advance(1s);
  EXPECT_TRUE(Eventually([&] { return a->StillLeader(); }));
}

}  // namespace
}  // namespace quorate::kube
