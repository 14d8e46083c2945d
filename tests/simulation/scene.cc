#include "tests/simulation/scene.h"

namespace quorate::simulation {

void Scene::Count(std::string_view what, int64_t times) {
  auto count = tally.find(what);
  if (count == tally.end()) count = tally.emplace(what, 0).first;
  count->second += times;
}

void Scene::Tell(std::string_view what, std::string_view detail) const {
  LogInfo("[{} ms] {} {}", Elapsed(), what, detail);
}

void Scene::Repeat(Duration mean, std::function<void()> task) {
  world.After(dice.Between({}, 2 * mean), [this, mean, task = std::move(task)]() mutable {
    task();
    Repeat(mean, std::move(task));
  });
}

const api::Configuration& Scene::Configuration() const {
  if (safety.configurations().empty()) return api::Configuration::default_instance();
  return safety.configurations().rbegin()->second;
}

Machine* Scene::Any(absl::FunctionRef<bool(const Machine&)> fits) {
  std::vector<Machine*> candidates;
  for (const auto& machine : world.machines()) {
    if (machine->on() && !safety.Disowns(machine->id()) && fits(*machine))
      candidates.push_back(machine.get());
  }
  return candidates.empty() ? nullptr : dice.Pick(candidates);
}

Machine* Scene::AnyLeader() {
  return Any([](const Machine& machine) { return machine.host().leader() == machine.id(); });
}

Machine* Scene::AnyRunning() {
  return Any([](const Machine&) { return true; });
}

Machine* Scene::AnyServing() {
  return Any([](const Machine& machine) { return machine.serving() && !machine.paused(); });
}

}  // namespace quorate::simulation
