#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "member/common/base/executor.h"
#include "member/common/base/ids.h"
#include "member/replica/environment.h"
#include "member/replica/options.h"
#include "tests/fakes/machines/seeded_random.h"

namespace quorate::machines {

class Machine;

// How the network and the disks behave. The defaults are fast, steady and reliable.
struct Conditions {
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

  SeededRandom& rng() { return rng_; }
  Instant now() const { return now_; }
  const std::vector<std::unique_ptr<Machine>>& machines() const { return machines_; }

  // The machines are m1, m2 and so on, for members with the ids 1, 2 and so on. A new one is off.
  Machine& AddMachine();
  Machine& AddMachine(MemberId id);
  Machine& machine(MemberId id) const;
  // Null if there is none.
  Machine* Find(MemberId id) const;

  // For what happens outside the machines.
  void After(Duration delay, Task task);
  // The task is dropped if the machine is turned off first, and waits while it is paused.
  void Schedule(Machine& machine, Instant at, Task task);
  // At least `usual`, and with the probability `slow` much more.
  Duration Delay(Duration usual, double slow);

  // Drops what `from` sends to `to`, and not the reverse.
  void Cut(MemberId from, MemberId to) { cuts_.emplace(from, to); }
  void Isolate(MemberId id);
  void Heal() { cuts_.clear(); }

  // Calls `done` after each event, and returns false if it has not held within `limit`.
  bool RunUntil(const std::function<bool()>& done, Duration limit);
  void RunFor(Duration duration);

  // Counts of the messages between machines.
  struct Traffic {
    int sent = 0;
    int cut_off = 0;
    int lost = 0;
    int reordered = 0;
  };
  const Traffic& traffic() const { return traffic_; }

  Conditions conditions;
  // Called after each event on a machine.
  std::function<void(Machine&)> observer;
  // Called with each message that will arrive, and may alter it.
  std::function<void(api::PeerMessage&)> on_send;
  // Called while the machine still has its host.
  std::function<void(Machine&)> before_turn_off;

 private:
  friend class Machine;

  struct Event {
    Machine* machine;  // Null if it happens outside them.
    Task task;
  };

  void Cancel(const Machine& machine);
  void Deliver(Machine& from, MemberId to, const api::PeerMessage& message);

  SeededRandom rng_;
  const replica::Options options_;
  Instant now_{std::chrono::hours(1)};
  std::set<std::pair<MemberId, MemberId>> cuts_;
  std::map<std::pair<MemberId, MemberId>, Instant> last_arrivals_;
  Traffic traffic_;
  std::vector<std::unique_ptr<Machine>> machines_;
  std::multimap<Instant, Event> events_;
};

}  // namespace quorate::machines
