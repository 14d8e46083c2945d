// Three simulated members that back up to a bucket in memory, and what their archive should hold.
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <string>

#include "member/backup/archive/catalog.h"
#include "member/backup/archive/reading/replay.h"
#include "member/backup/archive/reading/verify.h"
#include "member/backup/archive/writing/shipper.h"
#include "member/common/base/log.h"
#include "member/replica/replica.h"
#include "member/store/tables.h"
#include "tests/fakes/machines/machine.h"
#include "tests/support/from_text.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_bucket.h"

namespace quorate::archive {

using namespace std::chrono_literals;
using machines::Machine;

// Each live key's encoded record.
using Keys = std::map<std::string, std::string>;

inline Keys KeysAfter(const std::map<store::KeyChange, std::string>& changes, int64_t revision) {
  Keys keys;
  for (const auto& [change, bytes] : changes) {
    if (change.revision > revision) break;
    mvccpb::KeyValue record;
    record.ParseFromString(bytes);
    keys.erase(record.key());
    if (!change.deleted) keys[record.key()] = bytes;
  }
  return keys;
}

inline Keys KeysIn(const engine::Reader& engine) {
  std::map<store::KeyChange, std::string> changes;
  EXPECT_OK(
      store::ScanChanges(engine, {}, [&](store::KeyChange change, auto&, std::string_view bytes) {
        changes[change] = bytes;
        return true;
      }));
  return KeysAfter(changes, INT64_MAX);
}

// Leases, roles, users and the auth switch.
inline Keys OtherRecordsIn(const engine::Reader& engine) {
  Keys records;
  EXPECT_OK(engine.Scan(store::RecordKey(store::Table::kLeases), [&](auto key, auto value) {
    if (store::IsArchived(key)) records[std::string(key)] = value;
    return true;
  }));
  return records;
}

struct Restored {
  RestoredData data;
  Keys keys;
  Keys others;
};

class ArchivedCluster {
 public:
  explicit ArchivedCluster(uint64_t seed = 1,
                           std::shared_ptr<MemoryBucket> shared = std::make_shared<MemoryBucket>())
      : bucket(std::move(shared)),
        world(seed, {.heartbeat_interval = 250ms,
                     .election_timeout = 1250ms,
                     .bcrypt_cost = 4,
                     .snapshot_count = 20,
                     .log_segment_bytes = 20000}) {
    SetLogLevel(LogLevel::kOff);
    if (!bucket->clock) bucket->clock = [this] { return now_ms(); };
    settings.emplace().schedule = *Schedule::Parse("@every 1h");
  }

  void Boot(int size = 3) {
    std::vector<api::Member> voters;
    for (int i = 0; i < size; ++i) voters.push_back(AddMachine().Describe(api::Member::VOTER));
    for (const auto& machine : world.machines()) {
      machine->Start();
      EXPECT_OK(machine->host().Bootstrap(machines::World::kCluster, machine->id(), voters));
      Attach(*machine);
    }
    AwaitLeader();
  }

  // A copy of the volumes, and what had been written to them.
  struct Volumes {
    std::vector<Machine::DiskCopy> disks;
    std::map<store::KeyChange, std::string> changes;
  };
  Volumes CopyVolumes() const {
    Volumes volumes{.changes = changes_};
    for (const auto& machine : world.machines()) volumes.disks.push_back(machine->CopyDisk());
    return volumes;
  }

  void BootFrom(const Volumes& volumes) {
    changes_ = volumes.changes;
    for (const Machine::DiskCopy& disk : volumes.disks) AddMachine().RestoreDisk(disk);
    Restart();
  }

  // Boots one member of a new cluster. `source` has the history that the plan restores.
  void BootFrom(const RestorePlan& plan, const ArchivedCluster& source) {
    Machine& seed_member = AddMachine();
    seed_member.Start();
    admin::v1::FoundRequest found;
    found.set_cluster_id(world.rng().Next());
    *found.mutable_member() = seed_member.Describe(api::Member::VOTER);
    found.mutable_member()->set_incarnation(Raw(seed_member.host().incarnation()));
    const auto copier = [&](engine::Engine& engine, auto&) -> absl::StatusOr<host::RestoreResult> {
      QUORATE_ASSIGN_OR_RETURN(const RestoredData data,
                               Replay({bucket, secret}, plan, engine, IgnoreProgress));
      QUORATE_RETURN_IF_ERROR(DetachFromOldCluster(data, engine));
      changes_ = {source.changes_.begin(),
                  source.changes_.lower_bound({data.point.revision() + 1})};
      host::RestoreResult restored{.compact_revision =
                                       BumpRevisions(plan.family_revision, now()).current};
      restored.origin.set_first_revision(restored.compact_revision);
      return restored;
    };
    EXPECT_OK(seed_member.host().RestoreSeed(found, copier,
                                             [](const auto& status) { EXPECT_OK(status); }));
    ASSERT_TRUE(world.RunUntil([&] { return seed_member.serving(); }, 5s));
    Attach(seed_member);
  }

  // Stops these members at once, as SIGTERM does. The default is all members.
  void Stop(std::vector<Machine*> machines = {}) {
    if (machines.empty()) {
      for (const auto& machine : world.machines()) machines.push_back(machine.get());
    }
    size_t running = machines.size();
    for (Machine* machine : machines) {
      Shipper& own = *shippers_.at(machine->id());
      own.BeginStop();
      machine->host().Stop([&] { own.FinishStop([&] { --running; }); });
    }
    EXPECT_TRUE(world.RunUntil([&] { return running == 0; }, 30s));
    for (Machine* machine : machines) machine->Kill();
  }

  void Kill() {
    for (const auto& machine : world.machines()) {
      if (machine->on()) machine->Kill();
    }
  }

  void SetClockError(Duration error) {
    for (const auto& machine : world.machines()) machine->SetClockError(error);
  }

  // The true time.
  WallTime now() const { return WallTime(world.now().time_since_epoch()); }
  uint64_t now_ms() const { return UnixMilliseconds(now()); }

  void Start(Machine& machine) {
    machine.Start();
    Attach(machine);
  }

  void Restart() {
    Kill();
    for (const auto& machine : world.machines()) Start(*machine);
    AwaitLeader();
  }

  // Null if there is none.
  Machine* leader() const {
    Machine* newest = nullptr;
    for (const auto& machine : world.machines()) {
      if (!machine->serving() || machine->host().leader() != machine->id()) continue;
      if (!newest || machine->replica()->core().term() > newest->replica()->core().term()) {
        newest = machine.get();
      }
    }
    return newest;
  }

  void AwaitLeader() {
    EXPECT_TRUE(world.RunUntil([&] { return leader() != nullptr; }, 30s));
  }
  Shipper& shipper() { return *shippers_.at(leader()->id()); }
  const store::Store& store() const { return leader()->replica()->store(); }

  // Does not wait for the outcome.
  void Send(const std::string& text) {
    if (leader() == nullptr) return;
    leader()->replica()->Propose(FromText<api::Command>("caller { trusted: true } " + text),
                                 [](const auto&) {});
  }

  // Returns the revision after the command.
  int64_t Do(const std::string& text) {
    Send(text);
    world.RunFor(100ms);
    return store().history().revision();
  }

  int64_t Put(const std::string& key, const std::string& value = "v") {
    return Do(fmt::format("put {{ key: '{}' value: '{}' }}", key, value));
  }

  // Waits until the archive holds all that was committed. False on a timeout.
  bool CatchesUp(Duration limit = 30s) {
    const auto caught_up = [&] {
      if (leader() == nullptr) return false;
      const admin::v1::BackupStatus status = shipper().Status();
      const api::ArchiveMark& mark = store().backlog().mark();
      return status.behind_ms() == 0 && status.error().empty() &&
             !status.line().windows().empty() && SamePoint(mark.shipped(), mark.head());
    };
    return world.RunUntil(caught_up, limit);
  }

  absl::StatusOr<Restored> Restore(const RestoreTarget& target = {},
                                   const TimelineSelector& selector = {}) const {
    QUORATE_ASSIGN_OR_RETURN(const RestorePlan plan, PlanRestore(*bucket, selector, target, now()));
    engine::MemoryContent content;
    const std::unique_ptr<engine::Engine> engine = engine::MakeMemoryEngine(content);
    QUORATE_ASSIGN_OR_RETURN(RestoredData data,
                             Replay({bucket, secret}, plan, *engine, IgnoreProgress));
    return Restored{std::move(data), KeysIn(*engine), OtherRecordsIn(*engine)};
  }

  // The selector that this cluster's operator would use.
  TimelineSelector Own() { return {.ancestry = shipper().Status().ancestry()}; }

  // Expects that the newest point of this cluster's history equals the leader's state.
  void ExpectRestorable() {
    const absl::StatusOr<Restored> restored = Restore({}, Own());
    ASSERT_OK(restored);
    EXPECT_EQ(restored->data.point.revision(), store().history().revision());
    EXPECT_EQ(restored->data.compact_revision, store().history().compacted());
    EXPECT_EQ(restored->keys, KeysAt(store().history().revision()));
    EXPECT_EQ(restored->others, OtherRecordsIn(*store().View()));
  }

  // From what the members applied, even if they have compacted it since.
  Keys KeysAt(int64_t revision) const { return KeysAfter(changes_, revision); }

  std::string timeline() const { return store().backlog().mark().timeline(); }
  Listing listing() const { return *ListObjects(*bucket, timeline()); }
  std::vector<std::string> Faults() const { return FaultsOf(timeline()); }
  std::vector<std::string> FaultsOf(const std::string& name) const {
    return Verify({bucket, secret}, *FindTimeline(*ListTimelines(*bucket), name), IgnoreProgress)
        ->faults;
  }

  static absl::Status IgnoreProgress(uint64_t, uint64_t) { return absl::OkStatus(); }

  // The newest format that members which are added later can read.
  uint32_t format = store::kFormat;
  // These two apply from a member's next start.
  std::optional<Settings> settings;
  std::string secret;
  const std::shared_ptr<MemoryBucket> bucket;

 private:
  struct Recorder final : replica::Replica::Observer {
    void OnApplied() override {
      for (const store::Event& event : replica->store().applied_batch().events) {
        (*changes)[event.change] = event.record();
      }
    }
    void OnSnapshot() override {}
    void OnHalt() override {}

    replica::Replica* replica = nullptr;
    std::map<store::KeyChange, std::string>* changes = nullptr;
  };

  Machine& AddMachine() {
    Machine& machine = world.AddMachine();
    machine.options().format = format;
    return machine;
  }

  void Attach(Machine& machine) {
    std::optional<Settings> own = settings;
    if (!secret.empty()) {
      own->encryption_key_file = "/keys/key";
      EXPECT_OK(machine.disk().CreateDirectory("/keys"));
      EXPECT_OK(machine.disk().Replace("/keys", "key", secret + "\r\n"));
    }
    shippers_[machine.id()] = std::make_unique<Shipper>(machine.host(), own, bucket);
    Recorder& recorder = recorders_[machine.id()];
    recorder.replica = machine.replica();
    recorder.changes = &changes_;
    recorder.replica->AddObserver(&recorder);
    // Record what the member applied during its start.
    recorder.OnApplied();
  }

  std::map<store::KeyChange, std::string> changes_;
  std::map<MemberId, Recorder> recorders_;
  std::map<MemberId, std::unique_ptr<Shipper>> shippers_;

 public:
  // Declared last, so that its tasks are destroyed before what they refer to.
  machines::World world;
};

}  // namespace quorate::archive
