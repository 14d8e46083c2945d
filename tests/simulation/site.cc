#include "tests/simulation/site.h"

#include "operator/model/names.h"

namespace quorate::simulation {

Site::Site(Scene& scene) : scene_(scene) {
  machines::SeededRandom& dice = scene.dice;
  spec().unreachable_for = seconds(2 + dice.Below(2));
  spec().spread = dice.Chance(0.5) ? model::Spread::kRequired : model::Spread::kPreferred;
  kubernetes_.local_volumes = dice.Chance(0.7);
  kubernetes_.broken_images = {"broken"};
  scene.Repeat(milliseconds(60), [this] { Tick(); });
}

Machine* Site::MachineOf(const std::string& member) const {
  const auto found = machines_.find(member);
  return found != machines_.end() ? found->second : nullptr;
}

void Site::Tick() {
  model::Observed& kube = kubernetes_.kube;
  kube.now = model::Time(std::chrono::floor<seconds>(scene_.world.now().time_since_epoch()));
  bootstrapped_ = bootstrapped_ || (kube.state && kube.state->bootstrapped);
  kubernetes_.lingering.clear();
  for (const auto& [member, machine] : machines_) {
    if (machine->on()) kubernetes_.lingering.insert(member);
  }
  const kubernetes::Kubernetes::ControllerResult result = kubernetes_.RunControllers();
  for (const std::string& member : result.deleted_volumes) DeleteVolume(member);
  for (const std::string& member : result.new_volumes) MakeVolume(member);
  for (auto& [member, pod] : kube.pods) {
    // A pod on a node that is out of touch goes on saying what it said last.
    if (!kubernetes_.IsUp(pod.node) || dark_nodes_.contains(pod.node)) continue;
    RunKubelet(member, pod, result.running.contains(member));
  }
}

// A founder whose volume is written off before it is verified makes way for another.
void Site::OnStateSaved() {
  const model::State& state = *kubernetes_.kube.state;
  if (bootstrapped_ || state.bootstrapped) return;
  for (const model::Member& member : state.members) {
    if (member.phase == model::MemberPhase::kRemoved) scene_.safety.Disown(member.id);
  }
}

void Site::MakeVolume(const std::string& member) {
  const model::Observed& kube = kubernetes_.kube;
  const MemberId id = kube.pvcs.at(member).member_id;
  // A call that was long on its way can make a claim again that has been deleted.
  Machine* machine = scene_.world.Find(id);
  if (machine == nullptr) machine = &scene_.world.AddMachine(id);
  machine->options().name = member;
  machine->options().client_urls = {
      model::Addresses(kube.cluster, {.domain = kube.domain}).ClientUrl(member)};
  machines_[member] = machine;
}

void Site::DeleteVolume(const std::string& member) {
  if (const auto machine = machines_.extract(member)) machine.mapped()->Wipe();
}

void Site::RunKubelet(const std::string& member, model::Pod& pod, bool may_run) {
  if (!machines_.contains(member)) return;
  Machine& machine = *machines_.at(member);
  if (!machine.on()) {
    if (may_run && !pod.terminating && scene_.dice.Chance(0.4)) {
      scene_.Tell("starting", member);
      machine.Start();
    }
  } else if (pod.terminating && !machine.paused() && stopping_.insert(machine.id()).second) {
    scene_.Tell("stopping", member);
    machine.host().Stop([this, &machine] {
      scene_.world.Schedule(machine, scene_.world.now(), [&machine] { machine.Kill(); });
    });
  }
  pod.ready =
      machine.serving() && !machine.host().is_learner() && machine.host().leader() != MemberId{};
}

void Site::CutPower(const std::string& node) {
  dark_nodes_.insert(node);
  for (const auto& [member, pod] : kubernetes_.kube.pods) {
    Machine* machine = MachineOf(member);
    if (pod.node == node && machine != nullptr) machine->LosePower();
  }
  scene_.world.After(scene_.dice.Between({}, seconds(1)), [this, node] {
    if (dark_nodes_.contains(node)) kubernetes_.SetPower(node, false);
  });
}

void Site::RestorePower(const std::string& node) {
  dark_nodes_.erase(node);
  kubernetes_.SetPower(node, true);
  kubernetes_.kube.nodes.at(node).out_of_service = false;
}

}  // namespace quorate::simulation
