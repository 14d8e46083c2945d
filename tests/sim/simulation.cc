#include "tests/sim/simulation.h"

#include <algorithm>

#include "member/base/hash.h"
#include "member/raft/membership.h"
#include "member/replica/replica.h"

namespace quorate::sim {
namespace {

using simulated::Machine;
using std::chrono::milliseconds;
using std::chrono::seconds;
using State = replica::Host::State;

constexpr size_t kMaxMachines = 12;

// Small limits, so that a short run trims logs and sends snapshots in many chunks.
replica::Options ChooseOptions(uint64_t seed) {
  simulated::Dice dice(~seed);
  return {.heartbeat_interval = milliseconds(50),
          .election_timeout = milliseconds(250),
          .token_ttl = std::chrono::hours(1),
          .bcrypt_cost = 4,
          .max_learners = 2,
          .hash_check_interval = milliseconds(1500),
          .lease_checkpoint_interval = milliseconds(dice.Chance(0.5) ? 300 : 60'000),
          .snapshot_count = dice.Chance(0.7) ? 4U + dice.Below(40) : 10000U,
          .log_segment_bytes = 2000U + dice.Below(20000),
          .snapshot_chunk_bytes = 2000U + dice.Below(30000)};
}

uint64_t ContentOf(const Machine& machine) {
  uint64_t sum = 0;
  const auto add = [&](std::string_view key, std::string_view value) {
    sum = Checksum(value, Checksum(key, sum));
    return true;
  };
  machine.replica()->engine().Scan("", add).IgnoreError();
  return sum;
}

}  // namespace

Simulation::Simulation(uint64_t seed)
    : world_(seed, ChooseOptions(seed)), dice_(world_.dice()), clients_(dice_, safety_) {
  world_.observer = [this](Machine& machine) { Observe(machine); };
  Found(1 + dice_.Below(5));
  world_.weather = {.loss = dice_.Below(3) * 0.03,
                    .slow_network = dice_.Below(3) * 0.02,
                    .slow_disk = dice_.Below(3) * 0.03,
                    .worst_delay = milliseconds(20 + dice_.Below(700)),
                    .jitter = milliseconds(dice_.Below(20))};
}

// Founds one member with auth on. The others are added as voters, and so join by themselves.
void Simulation::Found(int voters) {
  Machine& founder = world_.AddMachine();
  founder.Start();
  admin::v1::FoundRequest request;
  request.set_cluster_id(Raw(simulated::World::kCluster));
  *request.mutable_member() = founder.Describe(api::Member::VOTER);
  request.mutable_member()->set_incarnation(Raw(founder.host().incarnation()));
  request.set_root_password(Clients::kRootPassword);
  request.set_enable_auth(true);
  safety_.Require(founder.host().Found(request).ok(), "the founder was refused");
  api::Caller trusted;
  trusted.set_trusted(true);
  for (int i = 1; i < voters; ++i) {
    Machine& joiner = world_.AddMachine();
    Boot(joiner);
    api::MembershipChange change;
    *change.mutable_add() = joiner.Describe(api::Member::JOINING_VOTER);
    founder.replica()->ChangeMembership(trusted, change, [](const auto&) {});
    const auto votes = [&] {
      return raft::IsVoter(joiner.replica()->store().configuration(), joiner.id());
    };
    safety_.Require(world_.RunUntil(votes, seconds(5)), "{} did not get its vote", joiner.name());
  }
}

void Simulation::Boot(Machine& machine) {
  if (!machine.on()) machine.Start();
  if (machine.on() && machine.host().state() == State::kBlank) machine.Join();
}

void Simulation::Observe(Machine& machine) {
  safety_.Observe(machine);
  if (!machine.on()) return;
  safety_.Require(machine.host().state() != State::kDamaged, "m{} is damaged: {}",
                  Raw(machine.id()), machine.host().reason());
  if (machine.replica() != nullptr && machine.replica()->store().frozen()) {
    tally_.snapshots += installing_.insert(machine.id()).second ? 1 : 0;
  } else {
    installing_.erase(machine.id());
  }
}

absl::Status Simulation::RunWithFaults(Duration duration) {
  const double fault_rate = 0.01 + dice_.Below(4) * 0.02;
  const double change_rate = dice_.Below(4) * 0.02;
  for (const Instant end = world_.now() + duration; world_.now() < end && safety_.status().ok();) {
    if (dice_.Chance(fault_rate)) InjectFault();
    Machine& machine = *dice_.Pick(world_.machines());
    if (!machine.on() && dice_.Chance(0.1)) Boot(machine);
    if (machine.serving()) clients_.CheckLeases(machine, world_.now());
    if (machine.serving() && world_.now() >= machine.paused_until()) {
      for (int burst = dice_.Chance(0.1) ? 6 : 1; burst > 0; --burst) clients_.Act(machine);
      while (clients_.logged_in() && dice_.Chance(change_rate)) ChangeMembership(machine);
    }
    world_.RunFor(dice_.Between({}, milliseconds(20)));
  }
  return safety_.status();
}

void Simulation::InjectFault() {
  Machine* leader = Leader();
  Machine& victim =
      leader != nullptr && dice_.Chance(0.4) ? *leader : *dice_.Pick(world_.machines());
  switch (dice_.Below(12)) {
    case 0:
      if (victim.on()) victim.Crash();
      ++tally_.crashes;
      return;
    case 1:
      ++tally_.crashes;
      return victim.disk().StopAfter(dice_.Below(12));
    case 2:
      if (!dice_.Chance(0.3)) return;
      for (const auto& machine : world_.machines()) machine->LosePower();
      return;
    case 3:
      return victim.Pause(dice_.Between({}, seconds(1)));
    case 4:
      return world_.Isolate(victim.id());
    case 5:
      return Partition();
    case 6:
      return victim.FlushEngine();
    case 7:
      if (leader != nullptr) leader->replica()->MoveLeader(victim.id(), [](const auto&) {});
      return;
    default:
      return world_.Heal();
  }
}

// Two sides, which may be cut in one direction only.
void Simulation::Partition() {
  world_.Heal();
  const uint64_t sides = dice_.Next();
  const bool one_way = dice_.Chance(0.3);
  for (const auto& from : world_.machines()) {
    for (const auto& to : world_.machines()) {
      const bool from_left = (sides >> Raw(from->id()) & 1) != 0;
      const bool to_left = (sides >> Raw(to->id()) & 1) != 0;
      if (from_left != to_left && (from_left || !one_way)) world_.Cut(from->id(), to->id());
    }
  }
}

api::MembershipChange Simulation::ChooseChange(const api::Configuration& configuration) {
  api::MembershipChange change;
  const auto learner =
      std::ranges::find(configuration.members(), api::Member::LEARNER, &api::Member::role);
  if (learner != configuration.members().end() && dice_.Chance(0.7)) {
    change.set_promote(learner->id());
  } else if (dice_.Below(6) >= configuration.members_size() &&
             world_.machines().size() < kMaxMachines) {
    Machine& joiner = world_.AddMachine();
    *change.mutable_add() =
        joiner.Describe(dice_.Chance(0.7) ? api::Member::LEARNER : api::Member::JOINING_VOTER);
  } else {
    change.set_remove(dice_.Pick(configuration.members()).id());
  }
  if (dice_.Chance(0.3)) change.set_expected_index(configuration.index());
  change.set_request_id(fmt::format("change-{}", ++changes_asked_));
  return change;
}

void Simulation::ChangeMembership(Machine& via) {
  const api::MembershipChange change = ChooseChange(via.replica()->store().configuration());
  via.replica()->ChangeMembership(
      clients_.caller(), change,
      [this, id = change.request_id()](const absl::StatusOr<api::ChangeOutcome>& outcome) {
        if (outcome.ok()) outcomes_[id] = outcome->applied().index();
        safety_.Require(outcome.ok() || absl::IsUnavailable(outcome.status()),
                        "a change failed with: {}", Message(outcome.status()));
      });
}

Machine* Simulation::Leader() const {
  for (const auto& machine : world_.machines()) {
    if (machine->on() && machine->host().leader() == machine->id()) return machine.get();
  }
  return nullptr;
}

std::vector<Machine*> Simulation::Members() const {
  std::vector<Machine*> members;
  for (const api::Member& member : safety_.configurations().rbegin()->second.members()) {
    members.push_back(&world_.machine(MemberId{member.id()}));
  }
  return members;
}

bool Simulation::Converged() const {
  const Machine* leader = Leader();
  return leader != nullptr && std::ranges::all_of(Members(), [&](const Machine* member) {
           if (!member->serving()) return false;
           const store::Store& store = member->replica()->store();
           return LogIndex{store.applied().index()} ==
                      leader->replica()->core().log().last().index &&
                  !store.history().sweeping();
         });
}

absl::Status Simulation::Settle() {
  world_.weather = {};
  world_.Heal();
  for (const auto& machine : world_.machines()) {
    machine->disk().Revive();
    Boot(*machine);
  }
  // Long enough for every request to have been answered or given up, and every lease to end.
  world_.RunFor(seconds(8));
  const auto converged = [&] { return Converged(); };
  safety_.Require(world_.RunUntil(converged, seconds(10)), "the members do not converge");
  QUORATE_RETURN_IF_ERROR(safety_.status());

  clients_.LogIn(*Leader());
  world_.RunFor(milliseconds(100));
  const int expected = clients_.acknowledged() + static_cast<int>(Members().size());
  for (Machine* member : Members()) clients_.Write(*member);
  const auto written = [&] { return clients_.acknowledged() == expected && Converged(); };
  safety_.Require(world_.RunUntil(written, seconds(1)), "not every member takes a write");
  QUORATE_RETURN_IF_ERROR(safety_.status());

  for (const Machine* member : Members()) {
    clients_.CheckWrites(*member);
    const store::Store& store = member->replica()->store();
    safety_.Require(store.leases().all().empty(), "a lease that nobody renews does not end");
    safety_.Require(store.alarms().List().empty(), "an alarm was raised without cause");
    safety_.Require(ContentOf(*member) == ContentOf(*Leader()), "{} differs from the leader",
                    member->name());
  }
  CheckOutcomes();
  return safety_.status();
}

// Each change was applied at the index that its answer gave, or refused and never applied.
void Simulation::CheckOutcomes() {
  std::map<std::string, uint64_t> applied;
  for (const auto& [index, configuration] : safety_.configurations()) {
    for (const api::Configuration::Receipt& receipt : configuration.receipts()) {
      safety_.Require(applied.try_emplace(receipt.request_id(), receipt.index()).first->second ==
                          receipt.index(),
                      "{} was applied twice", receipt.request_id());
    }
  }
  for (const auto& [id, index] : outcomes_) {
    safety_.Require(applied[id] == index, "{} was answered with index {}, but applied at {}", id,
                    index, applied[id]);
    ++(index == 0 ? tally_.refusals : tally_.changes);
  }
  for (const auto& machine : world_.machines()) {
    const bool removed = raft::WasRemoved(safety_.configurations().rbegin()->second, machine->id());
    safety_.Require(removed || machine->host().state() != State::kRemoved,
                    "{} was turned away, but not removed", machine->name());
  }
}

Simulation::Tally Simulation::tally() const {
  Tally tally = tally_;
  tally.writes = clients_.acknowledged();
  tally.renewals = clients_.renewals();
  tally.terms = static_cast<int>(safety_.terms_led());
  return tally;
}

}  // namespace quorate::sim
