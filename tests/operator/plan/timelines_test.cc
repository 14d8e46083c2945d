// Whose history a recovery or a restore gives, and what the status says of the archive.
#include "operator/plan/status/recovery_status.h"
#include "operator/plan/status/status.h"
#include "tests/operator/plan/recovery_fixture.h"

namespace quorate::plan {
namespace {

class Timelines : public Archived3 {
 protected:
  void SetUp() override {
    world_.spec().quorum_loss = QuorumLossPolicy::kFromSurvivorThenBackup;
    Archived3::SetUp();
  }

  void Wipe(const std::set<std::string>& members) {
    for (const std::string& member : members) world_.group.Format(member);
  }

  // demo-3 survives, and lacks writes that are in the archive.
  void LeaveStaleSurvivor() {
    world_.group.cut_off = {"demo-3"};
    world_.Run(5);
    Wipe({"demo-1", "demo-2"});
  }

  Observed Look() { return world_.Complete(world_.ReadKubernetes()).observed; }
};

TEST_F(Timelines, ASteadyClusterWritesNoState) {
  EXPECT_EQ(world_.state().ancestry, world_.data.ancestry);
  const int acts = world_.acts;
  world_.Run(100);
  EXPECT_EQ(world_.acts, acts);
}

TEST_F(Timelines, ARebuiltStateGetsThemBackFromTheMembers) {
  world_.ReplaceState(std::nullopt);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.state().ancestry, world_.data.ancestry);
}

TEST_F(Timelines, AStaleMemberDoesNotMoveThemBack) {
  world_.group.cut_off = {"demo-3"};
  world_.data.bucket.RunCopyOfVolumes(world_.data.ancestry.timeline);
  world_.Run(3);
  const Ancestry newest = world_.data.ancestry;
  ASSERT_EQ(newest.ancestors.size(), 1);
  world_.hidden = {"demo-1", "demo-2"};
  world_.Run(3);
  EXPECT_EQ(world_.state().ancestry, newest);
}

TEST_F(Timelines, VolumesThatWerePutBackAreFollowedFromTheirEarlierIndex) {
  world_.state().ancestry.writers = {{.id = 77}};
  world_.state().ancestry_index = LogIndex{1'000'000};
  world_.Run(1);
  EXPECT_EQ(world_.state().ancestry, world_.data.ancestry);
}

TEST_F(Timelines, ADrillDoesNotAnswerForTheCluster) {
  world_.data.bucket.Rehearse(world_.data.ancestry.timeline);
  world_.Run(3);
  Wipe(world_.VoterNames());
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().point, world_.data.bucket.ends.at(old_id_));
}

TEST_F(Timelines, ACopyOfTheVolumesDoesNotBeatASurvivor) {
  Wipe({"demo-1", "demo-2"});
  world_.data.bucket.RunCopyOfVolumes(world_.data.ancestry.timeline);
  world_.Run(100);
  EXPECT_EQ(world_.state().cluster_id, old_id_);
  world_.AskToRecover(RequestType::kRecoverQuorum);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().source, "demo-3");
}

TEST_F(Timelines, ARestoredClusterThatHasNotShippedFallsBackToItsPoint) {
  world_.AskToRecover(RequestType::kRestore, {.revision = 3});
  ASSERT_TRUE(world_.RunUntil("fence demo-1"));
  world_.data.read_only_bucket = true;
  ASSERT_EQ(world_.state().ancestry.ancestors.size(), 1);
  ASSERT_TRUE(world_.Settle());
  Wipe(world_.VoterNames());
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(world_.state().former_ids.size(), 2);
  EXPECT_EQ(NewOrigin().point.revision, 3);
}

TEST_F(Timelines, APolicyWaitsForAnArchiveThatItCannotRead) {
  LeaveStaleSurvivor();
  world_.data.bucket_down = true;
  world_.Run(2 * kUnreachableFor);
  EXPECT_THAT(world_.ConditionOf("Ready").message,
              AllOf(HasSubstr("the store is down"), HasSubstr("kubectl quorate recover demo")));
  world_.data.bucket_down = false;
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().point, world_.data.bucket.ends.at(old_id_));
}

TEST_F(Timelines, TheCommandGoesOnWithoutItAtOnce) {
  for (const bool first_format : {false, true}) {
    world_.data.first_format = first_format;
    const ClusterId id = world_.state().cluster_id;
    const std::set<std::string> voters = world_.VoterNames();
    Wipe({std::next(voters.begin()), voters.end()});
    world_.data.bucket_down = true;
    world_.Run(2 * kUnreachableFor);
    EXPECT_EQ(world_.state().cluster_id, id);
    world_.AskToRecover(RequestType::kRecoverQuorum);
    world_.Run(10);
    EXPECT_EQ(NewOrigin().source, *voters.begin());
    world_.data.bucket_down = false;
    ASSERT_TRUE(world_.Settle());
  }
}

TEST_F(Timelines, TheCommandTakesTheSurvivorIfTheNewerArchiveIsDamaged) {
  world_.data.damage = "an object was altered";
  LeaveStaleSurvivor();
  world_.Run(100);
  EXPECT_EQ(world_.state().cluster_id, old_id_);
  world_.AskToRecover(RequestType::kRecoverQuorum);
  ASSERT_TRUE(world_.Settle());
  EXPECT_EQ(NewOrigin().source, "demo-3");
  EXPECT_THAT(NewOrigin().remark, HasSubstr("an object was altered"));
}

TEST_F(Timelines, TheCommandFailsIfNothingCanBeRead) {
  world_.data.bucket_down = true;
  Wipe(world_.VoterNames());
  world_.Run(2);
  const std::string request = world_.AskToRecover(RequestType::kRecoverQuorum);
  world_.Run(60);
  EXPECT_EQ(Taken(request).outcome, Outcome::kFailed);
  world_.data.bucket_down = false;
  ASSERT_TRUE(world_.Settle());
  ExpectRefounded(OperationKind::kRecoverQuorum);
}

TEST_F(Timelines, BackupsAreNotCurrentUntilTheLeaderHasSeenTheBucket) {
  Observed observed = Look();
  BackupReport& backup = observed.reports.at("demo-1").backup;
  const auto condition = [&] { return Summarize(observed, Settled{}).conditions.back(); };
  backup.windows.clear();
  EXPECT_THAT(condition(), Is("Unknown", "ReadingBucket", ""));
  backup.listed = true;
  EXPECT_THAT(condition(), Is("False", "FirstSnapshot", ""));
  backup.error = "NoSuchBucket";
  EXPECT_THAT(condition(), Is("False", "StoreFailing", "NoSuchBucket"));
}

TEST_F(Timelines, AManifestThatStillNamesAPointIsWarnedOf) {
  world_.spec().bootstrap.archive = {.storage = kStore};
  EXPECT_THAT(world_.Status().backup->warnings, IsEmpty());
  world_.spec().bootstrap.archive->point.timeline = "old";
  EXPECT_THAT(world_.Status().backup->warnings,
              ElementsAre(testing::Field(&BackupWarning::message, HasSubstr("remove that field"))));
}

TEST_F(Timelines, ABackupExpiresWhenNoWindowOfItsTimelineHasIt) {
  Observed observed = Look();
  BackupReport& report = observed.reports.at("demo-1").backup;
  const auto window = [](int first, int last) {
    return Window{{.index = LogIndex(first), .revision = first / 10},
                  {.index = LogIndex(last), .revision = last / 10}};
  };
  report.timeline = "now";
  report.windows = {window(100, 200), window(300, 400)};
  report.earlier = {{"before", {window(10, 90)}}};
  const auto add = [&](const char* name, const char* timeline, int index, bool expired = false) {
    observed.taken_backups.push_back({name, fmt::format("s3://b/{}/snapshots/x", timeline),
                                      index / 10, LogIndex(index), expired});
  };
  add("too old", "now", 99);
  add("first", "now", 100);
  add("in the gap", "now", 250);
  add("just taken", "now", 450);
  add("earlier", "before", 50);
  add("pruned", "gone", 150);
  add("back", "now", 150, /*expired=*/true);
  observed.taken_backups.push_back({"of version 0.1", "s3://b/now/snapshots/x", 9});
  EXPECT_THAT(ChangedBackups(observed), IsEmpty());

  report.listed = true;
  std::map<std::string, bool> changed;
  for (const TakenBackup& backup : ChangedBackups(observed)) changed[backup.name] = backup.expired;
  EXPECT_EQ(changed, (std::map<std::string, bool>{{"too old", true},
                                                  {"in the gap", true},
                                                  {"pruned", true},
                                                  {"back", false},
                                                  {"of version 0.1", true}}));
}

}  // namespace
}  // namespace quorate::plan
