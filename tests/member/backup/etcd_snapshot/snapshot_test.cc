#include <filesystem>

#include "member/backup/etcd_snapshot/etcd_layout.h"
#include "member/backup/etcd_snapshot/export.h"
#include "member/backup/etcd_snapshot/summary.h"
#include "member/backup/restore/offline_from_snapshot.h"
#include "member/backup/restore/offline_staging.h"
#include "member/engine/memory_engine.h"
#include "member/engine/rocks_engine.h"
#include "member/store/hash.h"
#include "tests/fakes/machines/seeded_random.h"
#include "tests/member/backup/etcd_snapshot/fixtures.h"
#include "tests/support/from_text.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace quorate::etcd_snapshot {
namespace {

using machines::SeededRandom;
using store::EtcdRevisionKey;
using store::Table;
using testing::ElementsAre;
using testing::IsEmpty;
using enum absl::StatusCode;

// A store that takes commands.
class Source {
 public:
  void Run(api::Command command) {
    command.mutable_caller()->set_trusted(true);
    api::Entry entry;
    entry.set_index(store_->applied().index() + 1);
    entry.set_term(1);
    entry.set_command(command.SerializeAsString());
    ASSERT_OK(store_->Apply(entry, [](const api::Command&) { return false; }));
    ASSERT_OK(store_->Commit());
  }
  void Run(const std::string& text) { Run(FromText<api::Command>(text)); }

  void Put(const std::string& key, std::string value, int64_t lease = 0) {
    api::Command command;
    command.mutable_put()->set_key(key);
    command.mutable_put()->set_value(std::move(value));
    command.mutable_put()->set_lease(lease);
    Run(command);
  }

  void RunRandomly(SeededRandom& dice, int steps, size_t largest_value) {
    for (int i = 0; i < steps; ++i) {
      const std::string key = fmt::format("k{}", dice.Below(100));
      const int lease = dice.Below(24) - 12;
      if (const int kind = dice.Below(100); kind < 70) {
        Put(key, std::string(dice.Below(dice.Chance(0.03) ? largest_value : 200), 'v'),
            dice.Chance(0.2) ? lease : 0);
      } else if (kind < 82) {
        Run(fmt::format("delete_range {{ key: '{0}' range_end: '{0}z' }}", key));
      } else if (kind < 94) {
        Run(fmt::format("lease_grant {{ ID: {} TTL: {} }}", lease | 1, 10 + i));
      } else if (kind < 98) {
        Run(fmt::format("lease_revoke {{ ID: {} }}", lease));
      } else {
        Run(fmt::format("compact {{ revision: {} }}", 1 + dice.Below(history().revision())));
      }
    }
  }

  void AddAuthAndAnAlarm() {
    Run("user_add { name: 'root' hashedPassword: 'aGFzaA==' }");
    Run("user_grant_role { user: 'root' role: 'root' }");
    Run("role_add { name: 'reader' }");
    Run("role_grant_permission { name: 'reader' perm { key: 'a' range_end: 'b' } }");
    Run("auth_enable {}");
    Run("issue_token { user: 'root' password_hash: 'hash' token_hash: 'SECRET' ttl_ms: 9 }");
    Run("alarm { action: ACTIVATE memberID: 7 alarm: NOSPACE }");
  }

  const store::Store& store() const { return *store_; }
  const store::History& history() const { return store_->history(); }

 private:
  engine::MemoryContent durable_;
  std::unique_ptr<engine::Engine> engine_ = engine::MakeMemoryEngine(durable_);
  std::unique_ptr<store::Store> store_ = store::Store::Open(*engine_).value();
};

absl::StatusOr<std::string> Drain(Export& exporter) {
  std::string bytes;
  while (!exporter.done()) QUORATE_RETURN_IF_ERROR(exporter.Step(bytes));
  EXPECT_EQ(bytes.size(), exporter.size());
  return bytes + exporter.digest();
}

std::string Save(std::shared_ptr<const engine::Reader> view) {
  Export exporter(std::move(view));
  return Drain(exporter).value();
}

absl::StatusOr<Revisions> Load(const std::string& bytes, engine::MemoryContent& records,
                               DigestCheck check = DigestCheck::kRequired) {
  const StringInput input(bytes);
  QUORATE_ASSIGN_OR_RETURN(const SnapshotFile file, SnapshotFile::Open(input, check));
  return Import(file, [&](std::string_view key, std::string_view value) {
    EXPECT_TRUE(records.empty() || records.rbegin()->first < key);
    records.emplace(key, value);
    return absl::OkStatus();
  });
}

absl::StatusOr<Revisions> Load(const Database& database) {
  engine::MemoryContent records;
  return Load(WithDigest(Encode(database)), records);
}

// What a snapshot must carry.
engine::MemoryContent Portable(const engine::Reader& reader) {
  engine::MemoryContent records;
  EXPECT_OK(reader.Scan("", [&](std::string_view key, std::string_view value) {
    const Table table{key.front()};
    if (table == Table::kLeases) {
      api::LeaseRecord lease;
      EXPECT_OK(store::Parse(value, lease));
      lease.clear_index();
      records.emplace(key, lease.SerializeAsString());
    } else if (table != Table::kProgress && table != Table::kTokens && table != Table::kMembers) {
      records.emplace(key, value);
    }
    return true;
  }));
  return records;
}

std::string SmallSnapshot() {
  SeededRandom dice(3);
  Source source;
  source.RunRandomly(dice, 60, 300);
  source.AddAuthAndAnAlarm();
  return Save(source.store().View());
}

TEST(Snapshot, HoldsEverythingExceptTokens) {
  for (int seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    SeededRandom dice(seed);
    Source source;
    source.RunRandomly(dice, 60 * seed, 700'000);
    source.AddAuthAndAnAlarm();
    ASSERT_NE(source.store().auth().tokens().UserOf("SECRET"), nullptr);
    ASSERT_EQ(source.store().alarms().List().size(), 1);
    const std::string bytes = Save(source.store().View());
    EXPECT_EQ(bytes.find("SECRET"), std::string::npos);

    engine::MemoryContent records;
    const auto revisions = Load(bytes, records);
    ASSERT_OK(revisions);
    EXPECT_TRUE(records == Portable(*source.store().View()));
    EXPECT_EQ(revisions->current, source.history().revision());
    EXPECT_EQ(revisions->compacted, source.history().compacted());

    const StringInput input(bytes);
    const auto summary = Summarize(SnapshotFile::Open(input, DigestCheck::kRequired).value());
    ASSERT_OK(summary);
    EXPECT_EQ(summary->live_keys, source.history().index().Count(quorate::etcd::KeyRange::From(""),
                                                                 revisions->current));
  }
}

TEST(Snapshot, IsConsistentAndIsExportedInShortSteps) {
  Source source;
  // One revision that takes many steps.
  for (int i = 0; i < 2000; ++i) source.Put(fmt::format("k{:01000}", i), "v");
  source.Run("delete_range { key: 'k' range_end: 'l' }");
  const std::string expected = Save(source.store().View());

  Export exporter(source.store().View());
  std::string bytes;
  while (!exporter.done()) {
    const size_t before = bytes.size();
    ASSERT_OK(exporter.Step(bytes));
    EXPECT_LT(bytes.size() - before, 2 * Export::kStepBytes);
    source.Put("later", "v");
    source.Run(fmt::format("compact {{ revision: {} }}", source.history().revision()));
  }
  EXPECT_TRUE(bytes + exporter.digest() == expected);
  EXPECT_EQ(Decode(bytes).value()["key"].size(), 4000);
}

TEST(Snapshot, RefusesANameThatEtcdCannotHold) {
  Source source;
  source.Run(fmt::format("role_add {{ name: '{}' }}", std::string(32769, 'r')));
  Export exporter(source.store().View());
  EXPECT_THAT(Drain(exporter), Fails(kFailedPrecondition, "holds at most 32768"));
}

TEST(Snapshot, TakesItsRevisionFromMarksAndCompactionsToo) {
  const auto pair = [](const Database& database) {
    const Revisions revisions = Load(database).value();
    return std::pair<int, int>(revisions.current, revisions.compacted);
  };
  EXPECT_EQ(pair({{"key", {}}}), std::pair(1, -1));
  EXPECT_EQ(pair({{"key", {{EtcdRevisionKey({9}), ""}}}}), std::pair(9, -1));
  EXPECT_EQ(pair({{"key", {}},
                  {"meta",
                   {{"finishedCompactRev", EtcdRevisionKey({4})},
                    {"scheduledCompactRev", EtcdRevisionKey({7})}}}}),
            std::pair(7, 7));
}

TEST(Snapshot, RefusesInvalidRecords) {
  const auto refuses = [](const std::string& name, const Bucket& bucket, const char* fault) {
    Database database = {{"key", {}}};
    database[name] = bucket;
    EXPECT_THAT(Load(database), Fails(kDataLoss, fault));
  };
  const std::string put =
      FromText<mvccpb::KeyValue>("key: 'a' create_revision: 2 mod_revision: 2 version: 1")
          .SerializeAsString();
  const std::string deletion = FromText<mvccpb::KeyValue>("key: 'a'").SerializeAsString();
  const std::string second = EtcdRevisionKey({2});
  EXPECT_OK(Load({{"key", {{second, put}, {EtcdRevisionKey({3}) + "t", deletion}}}}));
  refuses("key", {{"short", put}}, "a revision is malformed");
  refuses("key", {{second + "x", put}}, "a revision is malformed");
  refuses("key", {{EtcdRevisionKey({3}), put}}, "revision 3 is malformed");
  refuses("key", {{second, deletion}}, "revision 2 is malformed");
  refuses("key", {{second + "t", put}}, "revision 2 is malformed");
  refuses("key", {{second, put}, {second + "t", deletion}}, "revision 2 is malformed");
  refuses("lease", {{etcd::EncodeNumber(5), "\x08\x06"}}, "a lease");
  refuses("auth", {{"authEnabled", "yes"}}, "auth switch");
  refuses("authUsers", {{"alice", "\x0a\x01z"}}, "the user \"alice\"");
  refuses("meta", {{"storageVersion", "3.6\""}}, "storage version");
  EXPECT_THAT(Load({{"v1", {}}}), Fails(kDataLoss, "not etcd's"));
}

TEST(Snapshot, ReadsTheKnownStorageVersionsAndNamesANewerOne) {
  const auto load = [](const std::string& version) {
    return Load({{"key", {}}, {"meta", {{"storageVersion", version}}}});
  };
  EXPECT_OK(load("3.6.0"));
  EXPECT_OK(load("3.7.0"));
  for (const std::string version : {"3.8.0", "3.10.0", "4.0.0"}) {
    EXPECT_THAT(load(version), Fails(kFailedPrecondition, "format of etcd " + version));
  }
}

TEST(Snapshot, RefusesEveryTruncationAndFlippedBit) {
  const std::string sound = SmallSnapshot();
  engine::MemoryContent records;
  for (size_t size = 0; size < sound.size(); size += 32) {
    ASSERT_THAT(Load(sound.substr(0, size), records), Fails(kDataLoss, "")) << size;
  }
  SeededRandom dice(1);
  for (int i = 0; i < 500; ++i) {
    std::string bytes = sound;
    bytes[dice.Below(bytes.size())] ^= 1 << dice.Below(8);
    ASSERT_THAT(Load(bytes, records), Fails(kDataLoss, ""));
  }
  EXPECT_THAT(records, IsEmpty());
}

TEST(Snapshot, WhatPassesWithoutItsDigestOpensAsAStore) {
  const std::string sound = SmallSnapshot();
  SeededRandom dice(2);
  int opened = 0;
  int refused = 0;
  for (int i = 0; i < 2000; ++i) {
    std::string bytes = sound;
    // Most of a small snapshot is padding.
    for (int flips = 1 + dice.Below(3); flips > 0;) {
      char& byte = bytes[dice.Below(bytes.size())];
      if (byte == 0 || byte == 'v') continue;
      byte = static_cast<char>(byte ^ (1 << dice.Below(8)));
      --flips;
    }
    engine::MemoryContent records;
    if (!Load(bytes, records, DigestCheck::kSkipped).ok()) {
      ++refused;
      continue;
    }
    ASSERT_OK(store::Store::Open(*engine::MakeMemoryEngine(records)));
    ++opened;
  }
  EXPECT_GT(opened, 50);
  EXPECT_GT(refused, 50);
}

// The real disk, as seen by a process that is killed after some changes.
class DyingDisk final : public Disk {
 public:
  explicit DyingDisk(int changes) : left_(changes) {}
  bool died() const { return left_ < 0; }

  absl::StatusOr<std::string> Read(const std::string& path) override { return real_.Read(path); }
  absl::StatusOr<std::vector<std::string>> List(const std::string& path) override {
    return real_.List(path);
  }
  absl::Status SyncDirectory(const std::string&) override { return absl::OkStatus(); }
  absl::StatusOr<std::unique_ptr<File>> Open(const std::string& path) override {
    QUORATE_RETURN_IF_ERROR(Change());
    return real_.Open(path);
  }
  absl::Status CreateDirectory(const std::string& path) override {
    QUORATE_RETURN_IF_ERROR(Change());
    return real_.CreateDirectory(path);
  }
  absl::Status Rename(const std::string& from, const std::string& to) override {
    QUORATE_RETURN_IF_ERROR(Change());
    return real_.Rename(from, to);
  }
  absl::Status Remove(const std::string& path) override {
    QUORATE_RETURN_IF_ERROR(Change());
    return real_.Remove(path);
  }

 private:
  absl::Status Change() { return --left_ < 0 ? absl::AbortedError("killed") : absl::OkStatus(); }

  Disk& real_ = SystemDisk();
  int left_;
};

class RestoreTest : public testing::Test {
 protected:
  absl::StatusOr<restore::Restored> Attempt(Disk& disk = SystemDisk()) {
    return restore::FromSnapshot(disk, StringInput(snapshot_), options_);
  }
  static std::vector<std::string> Names(const std::string& path) {
    return SystemDisk().List(path).value();
  }
  std::unique_ptr<engine::Engine> OpenState() const {
    return engine::OpenRocksEngine(target_ + "/state", /*create=*/false).value();
  }

  const TempDir parent_;
  const std::string target_ = parent_.path() + "/data";
  std::string snapshot_ = SmallSnapshot();
  restore::SnapshotOptions options_{
      .data_dir = target_ + "/",
      .new_cluster = {ClusterId{1}, MemberId{5}, {FromText<api::Member>("id: 5 name: 'm'")}}};
};

TEST_F(RestoreTest, BootstrapsAMemberAfterTheFirstEntry) {
  engine::MemoryContent records;
  const Revisions saved = Load(snapshot_, records).value();
  ASSERT_OK(Attempt());
  EXPECT_THAT(Names(parent_.path()), ElementsAre("data"));
  const auto engine = OpenState();
  const auto store = store::Store::Open(*engine).value();
  EXPECT_TRUE(Portable(*engine) == records);
  EXPECT_EQ(store->applied().index(), 1);
  EXPECT_EQ(store->configuration().index(), 1);
  EXPECT_EQ(store->configuration().members(0).role(), api::Member::VOTER);
  EXPECT_EQ(store->history().revision(), saved.current);
  EXPECT_TRUE(store->auth().enabled());
}

TEST_F(RestoreTest, ABumpSurvivesTheNextSnapshot) {
  engine::MemoryContent records;
  const store::Revision bumped = Load(snapshot_, records).value().current + 1000;
  options_.bump = kMaxRevision;
  EXPECT_THAT(Attempt(), Fails(kInvalidArgument, "--bump-revision can be at most"));
  EXPECT_THAT(Names(parent_.path()), IsEmpty());
  options_.bump = 1000;
  ASSERT_OK(Attempt());
  Database again = Decode(Save(OpenState()->View())).value();
  EXPECT_EQ(again["key"].rbegin()->first, EtcdRevisionKey({bumped}));
  EXPECT_EQ(again["meta"]["finishedCompactRev"], EtcdRevisionKey({bumped}));
}

TEST_F(RestoreTest, OnlyTheSameDataGivesTheSameCluster) {
  const auto cluster = [&] {
    std::filesystem::remove_all(target_);
    return Attempt().value().cluster;
  };
  const ClusterId first = cluster();
  EXPECT_EQ(cluster(), first);
  EXPECT_NE(first, options_.new_cluster.cluster);
  options_.bump = 1;
  EXPECT_NE(cluster(), first);
  options_.bump = 0;
  snapshot_ = Save(Source().store().View());
  EXPECT_NE(cluster(), first);
}

TEST_F(RestoreTest, LeavesADirectoryInUseAlone) {
  {
    const auto other = restore::Staging::Open(SystemDisk(), target_, /*wal_dir=*/"");
    EXPECT_THAT(Attempt(), Fails(kFailedPrecondition, "another process is restoring"));
    EXPECT_THAT(Names(parent_.path()), ElementsAre("data.unfinished-restore"));
  }
  std::filesystem::create_directories(target_ + "/state");
  EXPECT_THAT(Attempt(), Fails(kFailedPrecondition, "is not empty: it holds state"));
  EXPECT_THAT(Names(target_), ElementsAre("state"));
}

TEST_F(RestoreTest, AKillAtAnyPointLeavesAllOrNothing) {
  namespace fs = std::filesystem;
  for (const bool mounted : {false, true}) {
    for (int changes = 0;; ++changes) {
      SCOPED_TRACE(fmt::format("mounted={} changes={}", mounted, changes));
      if (mounted) fs::create_directories(target_ + "/lost+found");
      DyingDisk disk(changes);
      Attempt(disk).IgnoreError();
      if (!fs::exists(target_ + "/identity")) {
        EXPECT_EQ(fs::exists(target_), mounted);
        ASSERT_OK(Attempt());
        EXPECT_THAT(Names(parent_.path()), ElementsAre("data"));
        EXPECT_FALSE(fs::exists(target_ + "/unfinished-restore"));
      }
      EXPECT_THAT(Attempt(), Fails(kFailedPrecondition, "is not empty"));
      EXPECT_THAT(Names(target_ + "/wal"), testing::Not(IsEmpty()));
      EXPECT_TRUE(store::Store::Open(*OpenState()).value()->auth().enabled());
      for (const auto& name : Names(parent_.path())) fs::remove_all(parent_.path() + "/" + name);
      if (!disk.died()) break;
    }
  }
}

}  // namespace
}  // namespace quorate::etcd_snapshot
