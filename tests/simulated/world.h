#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "member/base/executor.h"
#include "member/base/ids.h"
#include "member/replica/environment.h"
#include "tests/simulated/dice.h"

namespace quorate::simulated {

class Machine;

// How the network and the disks behave. The defaults are fast, steady and reliable.
struct Weather {
  double loss = 0;
  // How often a message or a piece of disk work takes up to `worst_delay`, and so is overtaken.
  double slow_network = 0;
  double slow_disk = 0;
  Duration worst_delay = std::chrono::milliseconds(500);
  // Added at random to every delay.
  Duration jitter{};
};

// Machines, the network between them, and time. Only one thing happens at once, in an order that
// the seed decides.
class World {
 public:
  static constexpr ClusterId kCluster{0xc1};

  World(uint64_t seed, replica::Options options);
  ~World();

  Dice& dice() { return dice_; }
  Instant now() const { return now_; }
  const std::vector<std::unique_ptr<Machine>>& machines() const { return machines_; }

  // The machines are m1, m2 and so on, for members with the ids 1, 2 and so on. A new one is off.
  Machine& AddMachine();
  Machine& machine(MemberId id) const { return *machines_.at(Raw(id) - 1); }

  // Drops what `from` sends to `to`, and not the reverse.
  void Cut(MemberId from, MemberId to) { cuts_.emplace(from, to); }
  void Isolate(MemberId id);
  void Heal() { cuts_.clear(); }

  // Calls `done` after each event, and returns false if it has not held within `limit`.
  bool RunUntil(const std::function<bool()>& done, Duration limit);
  void RunFor(Duration duration);

  Weather weather;
  // Called after each event on a machine.
  std::function<void(Machine&)> observer;

 private:
  friend class Machine;

  struct Event {
    Machine* machine;
    Task task;
  };

  void Schedule(Machine& machine, Instant at, Task task);
  void Cancel(const Machine& machine);
  Duration Delay(Duration usual, double slow);
  void Carry(Machine& from, MemberId to, const api::PeerMessage& message);

  Dice dice_;
  const replica::Options options_;
  Instant now_{std::chrono::hours(1)};
  std::set<std::pair<MemberId, MemberId>> cuts_;
  std::vector<std::unique_ptr<Machine>> machines_;
  std::multimap<Instant, Event> events_;
};

}  // namespace quorate::simulated
