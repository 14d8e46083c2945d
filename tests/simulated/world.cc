#include "tests/simulated/world.h"

#include "member/api/peer.pb.h"
#include "tests/simulated/machine.h"

namespace quorate::simulated {

using std::chrono::microseconds;

World::World(uint64_t seed, replica::Options options) : dice_(seed), options_(std::move(options)) {}

World::~World() = default;

Machine& World::AddMachine() {
  return *machines_.emplace_back(std::make_unique<Machine>(*this, MemberId{machines_.size() + 1}));
}

void World::Isolate(MemberId id) {
  for (const auto& other : machines_) {
    Cut(id, other->id());
    Cut(other->id(), id);
  }
}

void World::Schedule(Machine& machine, Instant at, Task task) {
  events_.emplace(at, Event{&machine, std::move(task)});
}

void World::Cancel(const Machine& machine) {
  std::erase_if(events_, [&](const auto& event) { return event.second.machine == &machine; });
}

Duration World::Delay(Duration usual, double slow) {
  return usual + dice_.Between({}, dice_.Chance(slow) ? weather.worst_delay : weather.jitter);
}

void World::Carry(Machine& from, MemberId to, const api::PeerMessage& message) {
  if (Raw(to) > machines_.size() || cuts_.contains({from.id(), to})) return;
  Machine& receiver = machine(to);
  const bool connected = from.Dials(to) || receiver.Dials(from.id());
  if (!connected || !receiver.on() || dice_.Chance(weather.loss)) return;
  Schedule(
      receiver, now_ + Delay(microseconds(500), weather.slow_network),
      [&receiver, id = from.id(), incarnation = from.host().incarnation(),
       copy = message]() mutable { receiver.host().Receive(id, incarnation, std::move(copy)); });
}

bool World::RunUntil(const std::function<bool()>& done, Duration limit) {
  const Instant end = now_ + limit;
  while (!done()) {
    if (events_.empty() || events_.begin()->first > end) {
      now_ = end;
      return false;
    }
    auto event = events_.extract(events_.begin());
    now_ = event.key();
    Machine& machine = *event.mapped().machine;
    if (now_ < machine.paused_until()) {
      event.key() = machine.paused_until();
      events_.insert(std::move(event));
      continue;
    }
    std::exchange(event.mapped().task, nullptr)();
    if (machine.disk().stopped()) machine.Crash();
    if (observer) observer(machine);
  }
  return true;
}

void World::RunFor(Duration duration) {
  RunUntil([] { return false; }, duration);
}

}  // namespace quorate::simulated
