#include "tests/simulation/endurance.h"

#include <algorithm>

#include "member/replica/replica.h"

namespace quorate::simulation {
namespace {

// Several elections, after the longest that it takes to notice a fault.
constexpr Duration kLastingTime = seconds(8);

enum class Lasting {
  kHungDisk,
  kHungWorkerQueue,
  kStarved,
  kPaused,
  kIsolated,
  kDeaf,
  kMute,
  kCount
};

struct Sufferer {
  Machine* machine;
  Lasting fault;
};

void Afflict(Scene& scene, const Sufferer& sufferer) {
  Machine& machine = *sufferer.machine;
  scene.Tell("lasting fault:",
             fmt::format("{} {}", machine.name(), static_cast<int>(sufferer.fault)));
  switch (sufferer.fault) {
    case Lasting::kHungDisk:
      return machine.HangDisk(kLastingTime);
    case Lasting::kHungWorkerQueue:
      return machine.Stall(static_cast<WorkerQueue>(scene.dice.Below(kWorkerQueueCount)),
                           kLastingTime);
    case Lasting::kPaused:
      return machine.Pause(kLastingTime);
    case Lasting::kIsolated:
      return scene.world.Isolate(machine.id());
    case Lasting::kDeaf:
    case Lasting::kMute:
      for (const auto& other : scene.world.machines()) {
        sufferer.fault == Lasting::kDeaf ? scene.world.Cut(other->id(), machine.id())
                                         : scene.world.Cut(machine.id(), other->id());
      }
      return;
    default:
      return;
  }
}

// Whether the member has done what it must about its own fault.
bool HasReacted(const Sufferer& sufferer) {
  const host::Host& host = sufferer.machine->host();
  const bool leads = host.leader() == sufferer.machine->id();
  if (sufferer.fault == Lasting::kHungDisk) return host.stalled() && !leads;
  return sufferer.fault != Lasting::kStarved || !leads;
}

}  // namespace

void EndureLastingFaults(Scene& scene, Clients& clients, std::vector<Machine*> voters) {
  std::vector<Sufferer> sufferers;
  for (size_t left = (voters.size() - 1) / 2; left > 0; --left) {
    Machine* victim = sufferers.empty() && scene.dice.Chance(0.7) ? scene.AnyLeader() : nullptr;
    if (std::ranges::count(voters, victim) == 0) victim = scene.dice.Pick(voters);
    std::erase(voters, victim);
    const int kinds = static_cast<int>(Lasting::kCount);
    // Hung disks are the likeliest to go unnoticed.
    sufferers.push_back(
        {victim, static_cast<Lasting>(std::max(scene.dice.Below(kinds + 2) - 2, 0))});
    Afflict(scene, sufferers.back());
  }
  if (sufferers.empty()) return;

  // Only requests that begin after the sufferers have reacted count.
  bool reacted = false;
  bool served = false;
  const Instant end = scene.world.now() + kLastingTime - milliseconds(200);
  while (!served && scene.world.now() < end && scene.ok()) {
    if (!reacted) clients.ForgetProbes();
    reacted = std::ranges::all_of(sufferers, HasReacted);
    served = reacted;
    for (Machine* voter : voters) {
      if (clients.Passed(*voter)) continue;
      served = false;
      if (reacted && voter->replica() != nullptr) clients.Probe(*voter);
    }
    for (const Sufferer& sufferer : sufferers) {
      if (sufferer.fault == Lasting::kStarved) sufferer.machine->Pause(milliseconds(195));
    }
    scene.world.RunFor(milliseconds(200));
  }
  scene.Require(reacted,
                "a member whose disk hangs, or that is starved, leads on or seems healthy");
  scene.Require(served, "a sound majority makes no progress while a fault lasts");
  scene.Count("checked: progress under a lasting fault");
  scene.world.Heal();
}

}  // namespace quorate::simulation
