// Rules that only a rare order of events can violate. Each test gives that order message by
// message.
#include "member/raft/core.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "member/raft/membership.h"
#include "tests/fakes/machines/seeded_random.h"
#include "tests/support/from_text.h"

namespace quorate::raft {
namespace {

using api::Refusal;
using std::chrono::seconds;

// The core under test is member 1, of the voters 1, 2 and 3 and the learner 4.
class CoreTest : public testing::Test {
 protected:
  static Log FirstLog() {
    const auto configuration = FromText<api::Configuration>(R"(index: 1
        members { id: 1 role: VOTER } members { id: 2 role: VOTER } members { id: 3 role: VOTER }
        members { id: 4 incarnation: 4 })");
    return {{}, {LogIndex{1}, Term{1}}, configuration};
  }

  void Receive(uint64_t from, const std::string& message) {
    core_.Receive(MemberId{from}, FromText<api::RaftMessage>(message));
  }

  void Save() {
    while (core_.TakeWrite()) core_.OnWritten();
  }

  std::string SentTo(uint64_t to) {
    std::string text;
    for (const Envelope& sent : core_.TakeOutput().messages) {
      if (sent.to == MemberId{to}) text += sent.message.ShortDebugString();
    }
    return text;
  }

  void Pass(Duration duration) {
    core_.SetTime({now_ += duration});
    core_.Tick();
  }

  // Leads term 3, with an uncommitted entry of term 2 at index 2 and its own at index 3.
  void Lead() {
    Receive(2, "term: 2 append { previous { index: 1 term: 1 } entries { index: 2 term: 2 } }");
    Pass(seconds(2));
    Receive(3, "term: 3 vote_reply { granted: true pre_vote: true }");
    Receive(3, "term: 3 vote_reply { granted: true }");
    ASSERT_NE(core_.leadership(), nullptr);
    Save();
    core_.TakeOutput();
  }

  void Acknowledge(uint64_t from, int index, const std::string& more = "") {
    Receive(from,
            fmt::format("term: 3 append_reply {{ matched: {0} stored: {0} {1} }}", index, more));
  }

  Refusal::Reason Propose(const std::string& change) {
    const auto result = core_.leadership()->ProposeChange(FromText<api::MembershipChange>(change));
    const Refusal* refusal = std::get_if<Refusal>(&result);
    return refusal == nullptr ? Refusal::UNSPECIFIED : refusal->reason();
  }

  machines::SeededRandom rng_{1};
  Instant now_;
  Core core_{{.self = MemberId{1},
              .heartbeat_interval = std::chrono::milliseconds(100),
              .election_timeout = seconds(1)},
             {},
             FirstLog(),
             rng_,
             {now_}};
};

TEST_F(CoreTest, AVoteIsSentOnlyOnceItIsDurableAndIsGivenOnce) {
  Receive(2, "term: 2 vote_request { last { index: 1 term: 1 } }");
  EXPECT_EQ(SentTo(2), "");
  EXPECT_EQ(core_.TakeWrite()->state().vote(), 2);
  EXPECT_EQ(SentTo(2), "");
  core_.OnWritten();
  EXPECT_EQ(SentTo(2), "term: 2 vote_reply { granted: true }");
  Receive(3, "term: 2 vote_request { last { index: 9 term: 1 } }");
  EXPECT_EQ(SentTo(3), "term: 2 vote_reply { }");
}

TEST_F(CoreTest, AnEntryThatWasReplacedWhileBeingWrittenIsNotAcknowledged) {
  Receive(2, "term: 3 append { previous { index: 1 term: 1 } entries { index: 2 term: 2 } }");
  ASSERT_TRUE(core_.TakeWrite());
  Receive(3, "term: 4 append { previous { index: 1 term: 1 } entries { index: 2 term: 4 } }");
  core_.OnWritten();
  EXPECT_EQ(core_.log().durable(), LogIndex{1});
  Save();
  EXPECT_EQ(SentTo(3), "term: 4 append_reply { stored: 2 matched: 2 }");
}

TEST_F(CoreTest, AProbeBeforeTheLogInMemoryNamesTheTermAndSkipsLaterTerms) {
  Lead();
  Acknowledge(2, 3);
  core_.TrimThrough(LogIndex{3});
  core_.SetOnDisk({.first = LogIndex{2}, .worthwhile = LogIndex{2}});
  core_.TakeOutput();
  core_.leadership()->Propose("a");
  Save();
  Receive(3, "term: 3 append_reply { mismatch { index: 3 hint { index: 3 term: 1 } } }");
  EXPECT_THAT(SentTo(3), testing::HasSubstr("previous { index: 1 term: 1 }"));
  const auto read_from = [&] { return core_.leadership()->Peers()[1].read_from; };
  EXPECT_EQ(read_from(), std::nullopt);
  Acknowledge(3, 1);
  EXPECT_EQ(read_from(), LogIndex{2});

  core_.leadership()->OnEntriesRead(MemberId{3}, {FromText<api::Entry>("index: 3 term: 3")});
  EXPECT_EQ(read_from(), LogIndex{2}) << "that was not what it asked for";
  core_.leadership()->OnEntriesRead(MemberId{3}, {FromText<api::Entry>("index: 2 term: 2")});
  EXPECT_THAT(SentTo(3), testing::HasSubstr("entries { index: 2 term: 2 } commit: 3"));
  EXPECT_EQ(read_from(), LogIndex{3});
}

TEST_F(CoreTest, AnEarlierTermsEntryCommitsOnlyWithOneOfTheLeadersOwn) {
  Lead();
  Acknowledge(2, 2);
  EXPECT_EQ(core_.log().committed(), LogIndex{1});
  Acknowledge(4, 3);
  EXPECT_EQ(core_.log().committed(), LogIndex{1}) << "a learner does not count";
  Acknowledge(2, 3);
  EXPECT_EQ(core_.log().committed(), LogIndex{3});
}

TEST_F(CoreTest, TheLeaderCountsItselfOnlyOnceItsWriteIsDurable) {
  Lead();
  core_.leadership()->Propose("command");
  Acknowledge(2, 4);
  EXPECT_EQ(core_.log().committed(), LogIndex{3});
  Save();
  EXPECT_EQ(core_.log().committed(), LogIndex{4});
}

TEST_F(CoreTest, AChangeWaitsForTheTermsFirstCommitAndForTheChangeBefore) {
  Lead();
  EXPECT_EQ(Propose("remove: 4"), Refusal::CHANGE_IN_PROGRESS);
  Acknowledge(2, 3);
  EXPECT_EQ(Propose("remove: 4"), Refusal::UNSPECIFIED);
  EXPECT_EQ(Propose("remove: 3"), Refusal::CHANGE_IN_PROGRESS);
}

TEST_F(CoreTest, APromotionCountsFromTheMomentItIsAppended) {
  Lead();
  Acknowledge(2, 3);
  Acknowledge(4, 3, "applied: 3");
  EXPECT_EQ(Propose("promote: 4"), Refusal::LEARNER_BEHIND) << "it does not serve yet";
  Acknowledge(4, 3, "applied: 3 serving: true");
  EXPECT_EQ(Propose("promote: 4"), Refusal::UNSPECIFIED);
  Save();
  Acknowledge(2, 4);
  EXPECT_EQ(core_.log().committed(), LogIndex{3});
  Acknowledge(4, 4);
  EXPECT_EQ(core_.log().committed(), LogIndex{4});
}

TEST_F(CoreTest, ARecordedDiskCannotBeSwappedForAnother) {
  Lead();
  Acknowledge(2, 3);
  EXPECT_EQ(Propose("announce { id: 4 incarnation: 5 }"), Refusal::WRONG_INCARNATION);
  EXPECT_EQ(Propose("add { id: 5 role: VOTER peer_urls: 'u' }"), Refusal::MALFORMED);
}

TEST_F(CoreTest, AnOverwrittenConfigurationIsUndone) {
  Receive(2, R"(term: 2 append { previous { index: 1 term: 1 }
      entries { index: 2 term: 2 configuration { index: 2 members { id: 2 role: VOTER } } } })");
  EXPECT_FALSE(IsVoter(core_.log().configuration(), MemberId{3}));
  Receive(3, "term: 3 append { previous { index: 1 term: 1 } entries { index: 2 term: 3 } }");
  EXPECT_TRUE(IsVoter(core_.log().configuration(), MemberId{3}));
}

TEST_F(CoreTest, AReadNeedsTheFirstCommitAndARoundThatStartedAfterIt) {
  Lead();
  core_.RequestRead(7);
  core_.TakeOutput();
  Acknowledge(2, 2, "round: 1");
  EXPECT_TRUE(core_.TakeOutput().reads.empty());
  core_.RequestRead(8);
  Acknowledge(2, 3, "round: 1");
  const Output output = core_.TakeOutput();
  ASSERT_EQ(output.reads.size(), 1);
  EXPECT_EQ(output.reads[0].id, 7);
  EXPECT_EQ(output.reads[0].index, LogIndex{3});
}

TEST_F(CoreTest, AFollowerThatHearsItsLeaderIgnoresCandidatesButNotALeadershipTransfer) {
  Receive(2, "term: 2 append { previous { index: 1 term: 1 } }");
  Receive(3, "term: 3 vote_request { last { index: 1 term: 1 } }");
  EXPECT_EQ(core_.term(), Term{2});
  Receive(3, "term: 3 vote_request { last { index: 1 term: 1 } handover: true }");
  Save();
  EXPECT_EQ(SentTo(3), "term: 3 vote_reply { granted: true }");
}

TEST_F(CoreTest, ASplitVoteIsRepeatedWithinThreeHeartbeatsUnlessTheRivalWins) {
  for (const int term : {2, 3}) {
    Pass(seconds(2));
    Receive(3, fmt::format("term: {} vote_reply {{ granted: true pre_vote: true }}", term));
    Receive(3, fmt::format("term: {} vote_reply {{ }}", term));
    Pass(std::chrono::milliseconds(99));
    EXPECT_EQ(core_.role(), Core::Role::kCandidate);
    if (term == 3) Receive(3, "term: 3 append { previous { index: 1 term: 1 } }");
    Pass(std::chrono::milliseconds(201));
    EXPECT_EQ(core_.role(), term == 3 ? Core::Role::kFollower : Core::Role::kPreCandidate);
  }
}

TEST_F(CoreTest, ALeaderThatWasBusyExtendsItsQuorumCheck) {
  Lead();
  core_.SetTime({now_ += seconds(5)});
  core_.ExtendElectionTimeout(seconds(5));
  Pass(seconds(5));
  EXPECT_EQ(core_.role(), Core::Role::kLeader);
  Pass(seconds(1));
  EXPECT_EQ(core_.role(), Core::Role::kFollower);
}

TEST_F(CoreTest, AFollowerThatWasBusyExtendsItsElectionTimeout) {
  Receive(2, "term: 2 append { previous { index: 1 term: 1 } }");
  core_.SetTime({now_ += seconds(5)});
  core_.ExtendElectionTimeout(seconds(5));
  core_.ExtendElectionTimeout(seconds(1));
  Pass(seconds(5));
  EXPECT_EQ(core_.leader(), MemberId{2});
  Pass(seconds(2));
  EXPECT_EQ(core_.role(), Core::Role::kPreCandidate);
}

TEST_F(CoreTest, ASnapshotKeepsTheEntriesThatFollowItInTheSameLog) {
  Receive(2, R"(term: 2 append { previous { index: 1 term: 1 }
      entries { index: 2 term: 2 } entries { index: 3 term: 2 } })");
  core_.Restore({LogIndex{2}, Term{2}}, core_.log().configuration());
  EXPECT_EQ(core_.log().last().index, LogIndex{3});
  EXPECT_EQ(core_.log().committed(), LogIndex{2});
}

TEST_F(CoreTest, NothingIsTakenFromALeaderThatLacksWhatIsCommittedHere) {
  Receive(
      2, "term: 2 append { previous { index: 1 term: 1 } entries { index: 2 term: 2 } commit: 2 }");
  Receive(3, R"(term: 3 append { previous { index: 1 term: 1 }
      entries { index: 2 term: 3 } entries { index: 3 term: 3 } commit: 3 })");
  EXPECT_TRUE(core_.forked());
  EXPECT_EQ(core_.log().last(), (Position{LogIndex{2}, Term{2}}));
}

TEST_F(CoreTest, TwoLeadersOfOneTermAreAForkEvenPastTheCommitIndex) {
  Receive(
      2,
      "term: 2 append { previous { index: 1 term: 1 } entries { index: 2 term: 2 term_id: 7 } }");
  Receive(2, "term: 2 append { previous { index: 2 term: 2 } }");
  EXPECT_FALSE(core_.forked()) << "a leader of format 1 names no id";
  Receive(3, "term: 2 append { previous { index: 2 term: 2 term_id: 8 } commit: 2 }");
  EXPECT_TRUE(core_.forked());
  EXPECT_EQ(core_.log().committed(), LogIndex{1});
}

TEST_F(CoreTest, ACandidateFromTheOtherSideOfAForkGetsNoVote) {
  Receive(
      2, "term: 2 append { previous { index: 1 term: 1 } entries { index: 2 term: 2 } commit: 2 }");
  Pass(seconds(1));
  Receive(3, R"(term: 9 vote_request { last { index: 50 term: 8 }
      terms { starts { index: 1 term: 1 } starts { index: 2 term: 8 } } })");
  Save();
  EXPECT_THAT(SentTo(3), testing::EndsWith("term: 9 vote_reply { }"));
  EXPECT_FALSE(core_.forked());
}

TEST_F(CoreTest, NoReadAndNoAcknowledgementRestsOnEntriesThatTheLeaderHasNotNamed) {
  Receive(
      2, "term: 2 append { previous { index: 1 term: 1 } entries { index: 2 term: 2 } commit: 2 }");
  Receive(3, "term: 3 append { wants_reply: true }");
  Receive(3, "term: 3 read_reply { id: 1 index: 2 }");
  Save();
  const Output output = core_.TakeOutput();
  EXPECT_TRUE(output.reads.empty());
  EXPECT_EQ(output.messages.back().message.ShortDebugString(),
            "term: 3 append_reply { matched: 2 }");
}

TEST_F(CoreTest, AVoteInDoubtCountsOnlyIfEveryVoterAgrees) {
  Pass(seconds(2));
  Receive(2, "term: 2 vote_reply { in_doubt: true pre_vote: true }");
  EXPECT_EQ(core_.role(), Core::Role::kPreCandidate);
  Receive(3, "term: 2 vote_reply { in_doubt: true pre_vote: true }");
  Receive(2, "term: 2 vote_reply { in_doubt: true }");
  EXPECT_EQ(core_.role(), Core::Role::kCandidate);
  Receive(3, "term: 2 vote_reply { in_doubt: true }");
  EXPECT_EQ(core_.role(), Core::Role::kLeader);
}

TEST_F(CoreTest, ALearnerWhosePromotionMayHaveBeenLostMustAgreeToo) {
  Save();
  Pass(seconds(2));
  EXPECT_THAT(SentTo(4), testing::HasSubstr("vote_request"));
  Receive(2, "term: 2 vote_reply { in_doubt: true pre_vote: true witnesses: [1, 2, 3, 4] }");
  Receive(3, "term: 2 vote_reply { in_doubt: true pre_vote: true }");
  EXPECT_EQ(core_.role(), Core::Role::kPreCandidate);
  Receive(4, "term: 2 vote_reply { granted: true pre_vote: true }");
  EXPECT_EQ(core_.role(), Core::Role::kCandidate);
}

TEST_F(CoreTest, ALeaderNotesAMemberThatHasLessThanItAcknowledged) {
  Lead();
  Acknowledge(2, 3);
  Receive(2, "term: 3 append_reply { mismatch { index: 3 hint { index: 1 term: 1 } } }");
  const PeerView peer = core_.leadership()->Peers().front();
  EXPECT_EQ(peer.lost, LogIndex{3});
  EXPECT_EQ(peer.stored, LogIndex{1});
}

TEST(Log, AStateThatContradictsTheLogOnDiskWins) {
  const auto entry = [](int index) {
    return FromText<api::Entry>(fmt::format("index: {} term: 1", index));
  };
  Log log({entry(4), entry(5), entry(6)}, {LogIndex{5}, Term{2}}, {});
  EXPECT_EQ(log.last(), (Position{LogIndex{5}, Term{2}}));
  api::LogWrite write;
  log.TakeUnsaved(write);
  EXPECT_EQ(write.ShortDebugString(),
            "reset { index: 5 term: 2 } terms { starts { index: 5 term: 2 } }");
}

}  // namespace
}  // namespace quorate::raft
