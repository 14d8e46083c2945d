#include "tests/simulation/context.h"

namespace quorate::simulation {

absl::Status Context::status() const {
  for (const auto& [id, safety] : safety_) QUORATE_RETURN_IF_ERROR(safety.status());
  return absl::OkStatus();
}

GenerationId Context::GenerationOf(ClusterId cluster) const {
  return safety_.contains(cluster) ? cluster : kFirstGeneration;
}

GenerationId Context::GenerationOf(MemberId member) const {
  const auto cluster = cluster_of.find(member);
  return cluster != cluster_of.end() ? GenerationOf(cluster->second) : generation_;
}

void Context::Count(std::string_view what, int64_t times) {
  auto count = counts.find(what);
  if (count == counts.end()) count = counts.emplace(what, 0).first;
  count->second += times;
}

void Context::Trace(std::string_view what, std::string_view detail) const {
  LogInfo("[{} ms] {} {}", Elapsed(), what, detail);
}

void Context::Repeat(Duration mean, std::function<void()> task) {
  world.After(dice.Between({}, 2 * mean), [this, mean, task = std::move(task)]() mutable {
    task();
    Repeat(mean, std::move(task));
  });
}

const api::Configuration& Context::Configuration() const {
  const auto& committed = safety_.at(generation_).configurations();
  return committed.empty() ? api::Configuration::default_instance() : committed.rbegin()->second;
}

Machine* Context::Any(absl::FunctionRef<bool(const Machine&)> fits) {
  std::vector<Machine*> candidates;
  for (const auto& machine : world.machines()) {
    if (machine->on() && !safety().Disowns(machine->id()) && fits(*machine))
      candidates.push_back(machine.get());
  }
  return candidates.empty() ? nullptr : dice.Pick(candidates);
}

Machine* Context::AnyLeader() {
  return Any([this](const Machine& machine) {
    return machine.host().leader() == machine.id() && GenerationOf(machine.id()) == generation_;
  });
}

Machine* Context::AnyRunning() {
  return Any([](const Machine&) { return true; });
}

Machine* Context::AnyServing(GenerationId id) {
  return Any([&](const Machine& machine) {
    return machine.serving() && !machine.paused() && GenerationOf(machine.id()) == id;
  });
}

}  // namespace quorate::simulation
