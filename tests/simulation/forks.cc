#include "tests/simulation/forks.h"

#include <algorithm>

#include "member/common/api/mvcc.pb.h"
#include "member/replica/replica.h"
#include "member/store/tables.h"

namespace quorate::simulation {
namespace {

// The keys that were put, in order. Each write has a key of its own.
using Writes = std::vector<std::string>;

Writes WritesOn(const Machine& machine) {
  Writes writes;
  const auto add = [&](std::string_view key, std::string_view value) {
    if (store::Table{key.front()} != store::Table::kHistory) return false;
    mvccpb::KeyValue record;
    record.ParseFromArray(value.data(), static_cast<int>(value.size()));
    writes.push_back(record.key());
    return true;
  };
  machine.replica()->engine().Scan(store::RecordKey(store::Table::kHistory), add).IgnoreError();
  return writes;
}

bool BeginsWith(const Writes& whole, const Writes& start) {
  return whole.size() >= start.size() && std::equal(start.begin(), start.end(), whole.begin());
}

replica::Options ForkOptions(uint64_t seed) {
  return {.heartbeat_interval = milliseconds(100),
          .election_timeout = milliseconds(300),
          .hash_check_interval = {},
          .snapshot_count = seed % 2 == 0 ? 4U : 10000U,
          .log_segment_bytes = 3000,
          .log_tail_bytes = seed % 4 == 1 ? 300U : 8U << 20};
}

class Forks {
 public:
  explicit Forks(uint64_t seed) : context_(seed, ForkOptions(seed)) {
    for (int left = dice_.Chance(0.8) ? 3 : 5; left > 0; --left) {
      machines_.push_back(&world_.AddMachine());
      seed_members_.push_back(machines_.back()->Describe(api::Member::VOTER));
    }
    world_.observer = [this](Machine& machine) { Observe(machine); };
    world_.before_turn_off = [this](Machine& machine) { seen_.erase(machine.id()); };
    context_.Repeat(milliseconds(60), [this] { Request(); });
  }

  RunResult Run() {
    for (Machine* machine : machines_) {
      if (dice_.Chance(0.9)) Start(*machine);
    }
    world_.RunFor(seconds(1));
    dice_.Chance(0.6) ? DamageAnyMembers() : DamageAMinority();
    for (const Machine* machine : machines_) {
      if (machine->on() && machine->host().state() == host::Host::State::kDiverged) {
        context_.Count("forks: members that stopped as diverged");
      }
    }
    return {context_.status(), std::move(context_.counts), dice_.Next()};
  }

 private:
  // What a member has applied since its process started.
  struct Seen {
    uint64_t applied = 0;
    Writes writes;
  };

  void Start(Machine& machine) {
    if (machine.on()) return;
    machine.Start();
    if (machine.host().state() != host::Host::State::kBlank) return Observe(machine);
    machine.host().Bootstrap(machines::World::kCluster, machine.id(), seed_members_).IgnoreError();
  }

  void StartAll() {
    world_.Heal();
    for (Machine* machine : machines_) Start(*machine);
  }

  void Request() {
    Machine* machine = context_.AnyServing();
    if (machine == nullptr) return;
    if (dice_.Chance(0.4)) {
      return machine->replica()->ReadIndex([this, machine](const absl::Status& status) {
        if (status.ok()) CheckRead(*machine);
      });
    }
    api::Command command;
    command.mutable_put()->set_key(fmt::format("k{}", ++keys_));
    machine->replica()->Propose(command,
                                [this, machine, key = command.put().key()](const auto& result) {
                                  if (result.ok()) acknowledged_[machine->id()].push_back(key);
                                });
  }

  void CheckRead(const Machine& machine) {
    const Machine* leader = world_.Find(machine.host().leader());
    if (leader == nullptr || leader->replica() == nullptr ||
        leader->host().leader() != leader->id()) {
      return;
    }
    // The leader that confirmed the read may since have been replaced by another with the same id.
    if (leader->replica()->core().term() != machine.replica()->core().term()) return;
    const Writes ours = WritesOn(machine);
    const Writes theirs = WritesOn(*leader);
    context_.Require(BeginsWith(ours, theirs) || BeginsWith(theirs, ours),
                     "{} answers from another history than its leader's", machine.name());
    context_.Count("forks: reads checked");
  }

  void Observe(Machine& machine) {
    if (machine.replica() == nullptr || machine.replica()->store().frozen()) return;
    const api::Position& applied = machine.replica()->store().applied();
    Seen& seen = seen_[machine.id()];
    if (std::exchange(seen.applied, applied.index()) == applied.index()) return;
    const Writes before = std::exchange(seen.writes, WritesOn(machine));
    context_.Require(BeginsWith(seen.writes, before), "{} has given up writes that it had applied",
                     machine.name());

    // Each entry comes from one leader, so all members that have applied it must have the same
    // history.
    const raft::Log& log = machine.replica()->core().log();
    if (LogIndex{applied.index()} <= log.base().index) return;
    const api::Entry& entry = log.At(LogIndex{applied.index()});
    const auto first = states_.try_emplace({entry.index(), entry.term_id()}, seen.writes).first;
    context_.Require(first->second == seen.writes, "{} has spliced two histories, by index {}",
                     machine.name(), applied.index());
  }

  // Faults that can do no lasting harm.
  void Disturb(Machine& machine) {
    switch (dice_.Below(4)) {
      case 0:
        return machine.Crash();
      case 1:
        return world_.Isolate(machine.id());
      case 2:
        return machine.FlushEngine();
      default:
        return StartAll();
    }
  }

  void Force(Machine& machine) {
    if (!machine.serving()) return;
    context_.Trace("forced:", machine.name());
    context_.Count("forks: members forced");
    machine.Crash();
    machine.options().force_new_cluster = true;
    // The member refuses if its log holds its own removal.
    if (machine.TryToStart().ok()) Observe(machine);
    machine.options().force_new_cluster = false;
  }

  void RestoreCopy(Machine& machine, const Machine::DiskCopy& copy) {
    context_.Trace("back to an old copy:", machine.name());
    context_.Count("forks: old copies put back");
    machine.Crash();
    machine.RestoreDisk(copy);
    Start(machine);
  }

  void DamageAnyMembers() {
    std::vector<std::pair<Machine*, Machine::DiskCopy>> copies;
    for (int round = 0; round < 3; ++round) {
      // One member misses what the others write next, and one of those then forgets it.
      Machine& laggard = *dice_.Pick(machines_);
      laggard.Crash();
      for (Machine* machine : machines_) copies.emplace_back(machine, machine->CopyDisk());
      if (Machine* leader = context_.AnyLeader(); leader != nullptr && dice_.Chance(0.5)) {
        leader->Kill();
        Start(*leader);
      }
      world_.RunFor(dice_.Between({}, milliseconds(1200)));
      for (Machine* machine : machines_) {
        if (dice_.Chance(0.8)) machine->Crash();
      }
      for (size_t left = machines_.size() / 2; left > 0; --left) {
        auto& [machine, copy] = dice_.Pick(copies);
        if (dice_.Chance(0.7)) {
          RestoreCopy(*machine, copy);
        } else if (dice_.Chance(0.3)) {
          Force(*machine);
        } else {
          context_.Trace("wiped:", machine->name());
          machine->Crash();
          machine->Wipe();
          Start(*machine);
        }
      }
      Start(laggard);
      world_.RunFor(dice_.Between({}, milliseconds(1500)));
      Disturb(*dice_.Pick(machines_));
      StartAll();
      world_.RunFor(milliseconds(700));
    }
  }

  // Returns the disks of a cluster that had the same flags, and has removed some of its members.
  std::map<MemberId, Machine::DiskCopy> RunEarlierCluster() {
    if (Machine* leader = context_.AnyLeader(); leader != nullptr && dice_.Chance(0.5)) {
      api::MembershipChange change;
      change.set_remove(Raw(dice_.Pick(machines_)->id()));
      leader->replica()->ChangeMembership({}, change, [](const auto&) {});
      world_.RunFor(milliseconds(300));
    }
    std::map<MemberId, Machine::DiskCopy> disks;
    for (Machine* machine : machines_) machine->Kill();
    for (Machine* machine : machines_) {
      disks.emplace(machine->id(), machine->CopyDisk());
      machine->Wipe();
    }
    acknowledged_.clear();
    states_.clear();
    return disks;
  }

  void DamageAMinority() {
    std::map<MemberId, Machine::DiskCopy> earlier;
    if (dice_.Chance(0.5)) earlier = RunEarlierCluster();
    std::vector<Machine*> healthy = machines_;
    std::vector<Machine*> stale;
    while (stale.size() < machines_.size() / 2) {
      stale.push_back(dice_.Pick(healthy));
      std::erase(healthy, stale.back());
    }
    const auto all_serve = [&] {
      return std::ranges::all_of(healthy, [](const Machine* machine) {
        return machine->serving() && machine->host().leader() != MemberId{};
      });
    };
    // Some of the stale members take no part in the new cluster before they come back.
    for (Machine* machine : machines_) {
      if (std::ranges::count(healthy, machine) > 0 || dice_.Chance(0.7)) Start(*machine);
    }
    context_.Require(world_.RunUntil(all_serve, seconds(20)), "the cluster does not start");
    world_.RunFor(milliseconds(500));
    for (Machine* machine : stale) {
      earlier.empty() ? Force(*machine) : RestoreCopy(*machine, earlier.at(machine->id()));
    }
    for (int round = 0; round < 8; ++round) {
      Disturb(*dice_.Pick(machines_));
      world_.RunFor(dice_.Between({}, milliseconds(700)));
    }
    for (Machine* machine : healthy) machine->Kill();
    StartAll();
    context_.Require(world_.RunUntil(all_serve, seconds(20)),
                     "a minority has stopped the majority");
    if (!all_serve()) return;
    for (const Machine* machine : healthy) {
      const Writes kept = WritesOn(*machine);
      for (const std::string& key : acknowledged_[machine->id()]) {
        context_.Require(std::ranges::count(kept, key) == 1, "the majority has lost {}", key);
      }
    }
    context_.Count("forks: majorities that served on");
  }

  Context context_;
  machines::World& world_ = context_.world;
  machines::SeededRandom& dice_ = context_.dice;
  std::vector<Machine*> machines_;
  std::vector<api::Member> seed_members_;
  int keys_ = 0;
  std::map<MemberId, Writes> acknowledged_;
  std::map<MemberId, Seen> seen_;
  // By the index and the term id of the entry that was applied last.
  std::map<std::pair<uint64_t, uint64_t>, Writes> states_;
};

}  // namespace

RunResult SimulateForks(uint64_t seed) { return Forks(seed).Run(); }

}  // namespace quorate::simulation
