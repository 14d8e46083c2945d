// A standby's store follows a random source, through gaps, interrupted copies and restarts.
#include <gmock/gmock.h>

#include <random>

#include "member/engine/memory_engine.h"
#include "member/follow/leader/copy_diff.h"
#include "member/follow/leader/leading.h"
#include "member/store/hash.h"
#include "member/store/tables.h"
#include "tests/support/matchers.h"

namespace quorate::follow {
namespace {

using store::KeyChange;

// A store, with the ways in which a test changes it.
class Side {
 public:
  const store::Store& store() const { return *store_; }
  const store::History& history() const { return store_->history(); }

  absl::Status Apply(api::Command command) {
    command.mutable_caller()->set_trusted(true);
    api::Entry entry;
    entry.set_index(store_->applied().index() + 1);
    entry.set_term(1);
    entry.set_command(command.SerializeAsString());
    absl::Status status =
        store_->Apply(entry, [](const auto&) { return true; }).value()->result.status();
    status.Update(store_->Commit(/*sweep_history=*/entry.index() % 3 == 0));
    return status;
  }

  absl::Status Follow(FollowCommand step) {
    api::Command command;
    *command.mutable_follow() = std::move(step);
    return Apply(std::move(command));
  }

  void Write(std::mt19937& random) {
    api::Command command;
    const uint64_t first = random() % 8;
    for (uint64_t key = first; key <= first + random() % 3; ++key) {
      etcdserverpb::RequestOp& op = *command.mutable_txn()->add_success();
      if (random() % 3 == 0) {
        op.mutable_request_delete_range()->set_key(std::to_string(key));
      } else {
        op.mutable_request_put()->set_key(std::to_string(key));
        op.mutable_request_put()->set_value(std::to_string(random()));
      }
    }
    ASSERT_OK(Apply(command));
  }

  void Compact(Revision revision) {
    api::Command command;
    command.mutable_compact()->set_revision(revision);
    if (revision <= history().compacted()) return;
    ASSERT_OK(Apply(command));
  }

  void Restart() { store_ = store::Store::Open(*engine_).value(); }

  // At most `count` records from `first` on.
  FollowCommand Changes(KeyChange first, int count = INT32_MAX) const {
    FollowCommand command;
    api::SourceChanges& changes = *command.mutable_changes();
    EXPECT_OK(store::ScanChanges(*engine_, first,
                                 [&](KeyChange change, const auto&, std::string_view bytes) {
                                   AddRecord(store::HistoryKey(change), bytes, changes);
                                   return changes.records_size() < count;
                                 }));
    return command;
  }

  store::AuditRun AllKeys() const { return store::ReadAuditRun(*engine_, {}, UINT64_MAX).value(); }

  // What a client can read: the hash, and each key's put at each revision.
  std::vector<std::string> Visible() const {
    std::vector<std::string> lines = {
        std::to_string(store::HistoryHash(*store_, history().revision()).Compute(false).value())};
    for (Revision revision = std::max<Revision>(history().compacted(), 1);
         revision <= history().revision(); ++revision) {
      for (int key = 0; key < 12; ++key) {
        const KeyChange* put = history().index().Find(std::to_string(key)).PutAt(revision);
        if (put != nullptr) lines.push_back(fmt::format("{} {} {}", revision, key, put->revision));
      }
    }
    return lines;
  }

 private:
  engine::MemoryContent durable_;
  std::unique_ptr<engine::Engine> engine_ = engine::MakeMemoryEngine(durable_);
  std::unique_ptr<store::Store> store_ = store::Store::Open(*engine_).value();
};

// The steps of CopyIn. It stops after `chunks` commands of history, as when the leader is lost.
absl::Status Copy(const Side& source, Side& standby, int chunks = INT32_MAX) {
  CopyDiff diff(standby.store().following().next_change(), source.history().compacted());
  QUORATE_RETURN_IF_ERROR(diff.See(source.AllKeys(), standby.history().index()));
  QUORATE_RETURN_IF_ERROR(diff.Finish());
  while (!diff.done()) QUORATE_RETURN_IF_ERROR(diff.FindVanished(standby.history().index()));
  FollowCommand command;
  command.mutable_begin_copy()->set_source_id(7);
  command.mutable_begin_copy()->set_compact_revision(source.history().compacted());
  QUORATE_RETURN_IF_ERROR(standby.Follow(command));
  command.mutable_vanished()->mutable_keys()->Add(diff.vanished().begin(), diff.vanished().end());
  QUORATE_RETURN_IF_ERROR(standby.Follow(command));
  for (; chunks > 0; --chunks) {
    const FollowCommand chunk = source.Changes(standby.store().following().next_change(), 2);
    command.set_end_copy(source.history().revision());
    if (chunk.changes().records().empty()) return standby.Follow(command);
    QUORATE_RETURN_IF_ERROR(standby.Follow(chunk));
  }
  return absl::OkStatus();
}

TEST(Copy, AStandbyEndsUpWithItsSourcesHistory) {
  int gaps = 0;
  for (uint32_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::mt19937 random(seed);
    Side source;
    Side standby;
    for (int round = 0; round < 12; ++round) {
      for (uint64_t writes = random() % 8; writes > 0; --writes) source.Write(random);
      if (random() % 2 == 0)
        source.Compact(std::max<Revision>(source.history().revision() - random() % 4, 1));
      const store::Following& following = standby.store().following();
      if (following.blank() || following.copying() ||
          standby.history().revision() < source.history().compacted()) {
        gaps += !following.blank();
        ASSERT_OK(
            Copy(source, standby, random() % 2 == 0 ? INT32_MAX : static_cast<int>(random() % 4)));
      } else {
        FollowCommand changes = source.Changes({standby.history().revision()});
        changes.mutable_changes()->set_compact_revision(source.history().compacted());
        for (int times = 0; times < 2; ++times) ASSERT_OK(standby.Follow(changes));
      }
      if (random() % 3 == 0) standby.Restart();
      if (!standby.store().following().copying()) {
        ASSERT_EQ(standby.Visible(), source.Visible());
      }
    }
  }
  EXPECT_GT(gaps, 100);
}

class TwoHistories : public testing::Test {
 protected:
  void Put(Side& side, const std::string& key, const std::string& value) {
    api::Command command;
    command.mutable_put()->set_key(key);
    command.mutable_put()->set_value(value);
    ASSERT_OK(side.Apply(command));
  }

  void SetUp() override {
    for (Side* side : {&source_, &restored_}) Put(*side, "1", "shared");
    Put(source_, "1", "only in the source");
    ASSERT_OK(Copy(source_, standby_));
  }

  void TearDown() override {
    EXPECT_FALSE(standby_.store().following().copying());
    EXPECT_EQ(standby_.Visible(), source_.Visible());
  }

  Side source_;
  Side restored_;
  Side standby_;
};

TEST_F(TwoHistories, ChangesToAnotherVersionAreRefused) {
  Put(restored_, "2", "");
  Put(restored_, "1", "");
  EXPECT_TRUE(absl::IsAborted(standby_.Follow(restored_.Changes({4}))));
}

TEST_F(TwoHistories, ChangesAfterAGapAreRefused) {
  for (int i = 0; i < 3; ++i) Put(restored_, "2", "");
  EXPECT_TRUE(absl::IsOutOfRange(standby_.Follow(restored_.Changes({5}))));
}

TEST_F(TwoHistories, ACopyThatWouldUndoAWriteIsRefused) {
  for (int i = 0; i < 3; ++i) Put(restored_, "2", "");
  restored_.Compact(5);
  EXPECT_TRUE(absl::IsAborted(Copy(restored_, standby_)));
}

TEST_F(TwoHistories, AStandbyMakesNoWriteOfItsOwn) {
  api::Command command;
  command.mutable_put()->set_key("3");
  EXPECT_EQ(standby_.Apply(command), store::StandbyRefusal());
}

TEST_F(TwoHistories, AClusterWithDataDoesNotBeginACopy) {
  FollowCommand command;
  command.mutable_begin_copy()->set_source_id(7);
  EXPECT_TRUE(absl::IsFailedPrecondition(restored_.Follow(command)));
  EXPECT_FALSE(restored_.store().following().standby());
}

}  // namespace
}  // namespace quorate::follow
