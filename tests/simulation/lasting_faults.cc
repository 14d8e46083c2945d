#include "tests/simulation/lasting_faults.h"

#include <algorithm>

#include "member/replica/replica.h"

namespace quorate::simulation {
namespace {

// Several elections, after the longest time that it takes to notice a fault.
constexpr Duration kLastingTime = seconds(8);

enum class LastingFault {
  kHungDisk,
  kHungWorkerQueue,
  kStarved,
  kPaused,
  kIsolated,
  kDeaf,
  kMute,
  kCount
};

struct Victim {
  Machine* machine;
  LastingFault fault;
};

void Inject(Context& context, const Victim& victim) {
  Machine& machine = *victim.machine;
  context.Trace("lasting fault:",
                fmt::format("{} {}", machine.name(), static_cast<int>(victim.fault)));
  switch (victim.fault) {
    case LastingFault::kHungDisk:
      return machine.HangDisk(kLastingTime);
    case LastingFault::kHungWorkerQueue:
      return machine.Stall(static_cast<WorkerQueue>(context.dice.Below(kWorkerQueueCount)),
                           kLastingTime);
    case LastingFault::kPaused:
      return machine.Pause(kLastingTime);
    case LastingFault::kIsolated:
      return context.world.Isolate(machine.id());
    case LastingFault::kDeaf:
    case LastingFault::kMute:
      for (const auto& other : context.world.machines()) {
        victim.fault == LastingFault::kDeaf ? context.world.Cut(other->id(), machine.id())
                                            : context.world.Cut(machine.id(), other->id());
      }
      return;
    default:
      return;
  }
}

// Whether the member has done what it must about its own fault.
bool HasReacted(const Victim& victim) {
  const host::Host& host = victim.machine->host();
  const bool leads = host.leader() == victim.machine->id();
  if (victim.fault == LastingFault::kHungDisk) return host.stalled() && !leads;
  return victim.fault != LastingFault::kStarved || !leads;
}

}  // namespace

void CheckProgressUnderLastingFaults(Context& context, Clients& clients,
                                     std::vector<Machine*> voters) {
  std::vector<Victim> victims;
  for (size_t left = (voters.size() - 1) / 2; left > 0; --left) {
    Machine* machine = victims.empty() && context.dice.Chance(0.7) ? context.AnyLeader() : nullptr;
    if (std::ranges::count(voters, machine) == 0) machine = context.dice.Pick(voters);
    std::erase(voters, machine);
    const int kinds = static_cast<int>(LastingFault::kCount);
    // Hung disks are the likeliest to go unnoticed.
    victims.push_back(
        {machine, static_cast<LastingFault>(std::max(context.dice.Below(kinds + 2) - 2, 0))});
    Inject(context, victims.back());
  }
  if (victims.empty()) return;

  // Only requests that begin after the victims have reacted count.
  bool reacted = false;
  bool served = false;
  const Instant end = context.world.now() + kLastingTime - milliseconds(200);
  while (!served && context.world.now() < end && context.ok()) {
    if (!reacted) clients.ForgetProbes();
    reacted = std::ranges::all_of(victims, HasReacted);
    served = reacted;
    for (Machine* voter : voters) {
      if (clients.Passed(*voter)) continue;
      served = false;
      if (reacted && voter->replica() != nullptr) clients.Probe(*voter);
    }
    for (const Victim& victim : victims) {
      if (victim.fault == LastingFault::kStarved) victim.machine->Pause(milliseconds(195));
    }
    context.world.RunFor(milliseconds(200));
  }
  context.Require(reacted,
                  "a member whose disk hangs, or that is starved, still leads or seems healthy");
  context.Require(served, "a healthy majority makes no progress while a fault lasts");
  context.Count("checked: progress under a lasting fault");
  context.world.Heal();
}

}  // namespace quorate::simulation
