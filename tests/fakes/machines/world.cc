#include "tests/fakes/machines/world.h"

#include <algorithm>

#include "member/common/api/peer.pb.h"
#include "member/common/base/check.h"
#include "tests/fakes/machines/machine.h"

namespace quorate::machines {

using std::chrono::microseconds;

World::World(uint64_t seed, replica::Options options) : rng_(seed), options_(std::move(options)) {}

World::~World() = default;

Machine& World::AddMachine() { return AddMachine(MemberId{machines_.size() + 1}); }

Machine& World::AddMachine(MemberId id) {
  return *machines_.emplace_back(std::make_unique<Machine>(*this, id));
}

Machine& World::machine(MemberId id) const {
  Machine* found = Find(id);
  QUORATE_CHECK(found != nullptr, "there is no such machine: id={:x}", Raw(id));
  return *found;
}

Machine* World::Find(MemberId id) const {
  const auto found = std::ranges::find(machines_, id, &Machine::id);
  return found == machines_.end() ? nullptr : found->get();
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

void World::After(Duration delay, Task task) {
  events_.emplace(now_ + delay, Event{nullptr, std::move(task)});
}

void World::Cancel(const Machine& machine) {
  std::erase_if(events_, [&](const auto& event) { return event.second.machine == &machine; });
}

Duration World::Delay(Duration usual, double slow) {
  return usual + rng_.Between({}, rng_.Chance(slow) ? conditions.worst_delay : conditions.jitter);
}

void World::Deliver(Machine& from, MemberId to, const api::PeerMessage& message) {
  Machine* receiver = Find(to);
  if (receiver == nullptr || !receiver->on()) return;
  if (!from.Dials(to) && !receiver->Dials(from.id())) return;
  ++traffic_.sent;
  if (cuts_.contains({from.id(), to})) {
    ++traffic_.cut_off;
    return;
  }
  if (rng_.Chance(conditions.loss)) {
    ++traffic_.lost;
    return;
  }
  const Instant arrival = now_ + Delay(microseconds(500), conditions.slow_network);
  if (std::exchange(last_arrivals_[{from.id(), to}], arrival) > arrival) ++traffic_.reordered;
  api::PeerMessage copy = message;
  if (on_send) on_send(copy);
  Schedule(*receiver, arrival,
           [receiver, id = from.id(), incarnation = from.host().incarnation(),
            copy = std::move(copy)]() mutable {
             receiver->host().Receive(id, incarnation, std::move(copy));
           });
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
    if (event.mapped().machine == nullptr) {
      event.mapped().task();
      continue;
    }
    Machine& machine = *event.mapped().machine;
    if (machine.paused()) {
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

}  // namespace quorate::machines
