#include "tests/simulation/platform.h"

#include "operator/model/names.h"

namespace quorate::simulation {

Platform::Platform(Context& context) : context_(context) {
  machines::SeededRandom& dice = context.dice;
  spec().unreachable_for = seconds(2 + dice.Below(2));
  spec().spread = dice.Chance(0.5) ? model::Spread::kRequired : model::Spread::kPreferred;
  kubernetes_.local_volumes = dice.Chance(0.7);
  kubernetes_.broken_images = {"broken"};
  context.Repeat(milliseconds(60), [this] { Tick(); });
}

Machine* Platform::MachineOf(const std::string& member) const {
  const auto found = machines_.find(member);
  return found != machines_.end() ? found->second : nullptr;
}

void Platform::TraceObjects() const {
  for (const auto& [name, pvc] : kubernetes_.kube.pvcs) {
    const model::Pod* pod = model::Find(kubernetes_.kube.pods, name);
    context_.Trace(
        "PVC:", fmt::format("{} node={} node_up={} retired={} kept={} pod={}", name, pvc.local_node,
                            kubernetes_.IsUp(pvc.local_node), pvc.retired, pvc.kept,
                            pod != nullptr ? "on " + pod->node : "none"));
  }
}

void Platform::EnableBackup() {
  spec().backup = {.storage = {.bucket = "memory"}};
  bucket_->clock = [this] { return Milliseconds(context_.world.now().time_since_epoch()); };
  backup_.emplace().schedule = *Schedule::Parse("@every 1h");
  // An outage of the bucket then leaves a gap in the archive.
  if (context_.dice.Chance(0.2)) backup_->backlog_bytes = 4000;
}

MemberProcess& Platform::ProcessOf(const std::string& member) {
  Machine& machine = *machines_.at(member);
  const model::Pod* pod = model::Find(kubernetes_.kube.pods, member);
  const bool ships = pod != nullptr && !pod->retired && !pod->tentative;
  return processes_
      .try_emplace(machine.id(), context_, machine, ships ? backup_ : std::nullopt, bucket_,
                   restore_observer)
      .first->second;
}

void Platform::Tick() {
  model::Observed& kube = kubernetes_.kube;
  kube.now = model::Time(std::chrono::floor<seconds>(context_.world.now().time_since_epoch()));
  bootstrapped_ = bootstrapped_ || (kube.state && kube.state->bootstrapped);
  // Kubernetes deletes the pods of a node that is out of service.
  std::erase_if(kube.pods, [&](const auto& pod) {
    return destroyed_nodes_.contains(pod.second.node) &&
           kube.nodes.at(pod.second.node).out_of_service;
  });
  kubernetes_.lingering.clear();
  for (const auto& [member, machine] : machines_) {
    if (machine->on()) kubernetes_.lingering.insert(member);
  }
  const kubernetes::Kubernetes::ControllerResult result = kubernetes_.RunControllers();
  for (const std::string& member : result.deleted_volumes) DeleteVolume(member);
  for (const std::string& member : result.new_volumes) MakeVolume(member);
  for (auto& [member, pod] : kube.pods) {
    // A pod on an unreachable node keeps its last status.
    if (!kubernetes_.IsUp(pod.node) || powerless_nodes_.contains(pod.node)) continue;
    RunKubelet(member, pod, result.running.contains(member));
  }
}

void Platform::OnStateSaved() {
  const model::State& state = *kubernetes_.kube.state;
  for (const model::RetiredMember& retired : state.retired) retired_.insert(retired.member.id);
  if (on_state_saved) on_state_saved(state);
  // A seed member whose volume is written off before it is verified makes way for another.
  if (bootstrapped_ || state.bootstrapped) return;
  for (const model::Member& member : state.members) {
    if (member.phase == model::MemberPhase::kRemoved) context_.safety().Disown(member.id);
  }
}

void Platform::MakeVolume(const std::string& member) {
  const model::Observed& kube = kubernetes_.kube;
  const MemberId id = kube.pvcs.at(member).member_id;
  // A late call can create a deleted PVC again.
  Machine* machine = context_.world.Find(id);
  if (machine == nullptr) machine = &context_.world.AddMachine(id);
  machine->options().name = member;
  machine->options().client_urls = {
      model::Addresses(kube.cluster, {.domain = kube.domain}).ClientUrl(member)};
  machines_[member] = machine;
  context_.cluster_of[id] = kube.pvcs.at(member).cluster_id;
}

void Platform::DeleteVolume(const std::string& member) {
  if (const auto machine = machines_.extract(member)) machine.mapped()->Wipe();
}

void Platform::RunKubelet(const std::string& member, model::Pod& pod, bool may_run) {
  if (!machines_.contains(member)) return;
  Machine& machine = *machines_.at(member);
  if (!machine.on() && may_run && !pod.terminating && context_.dice.Chance(0.4)) {
    context_.Trace("starting", member);
    machine.options().retired = pod.retired;
    if (pod.retired) retired_.insert(machine.id());
    machine.Start();
    if (machine.replica() != nullptr && machine.replica()->store().loaded_image_bytes() > 0) {
      context_.Count("checked: starts from an image of the index");
    }
  }
  if (machine.on()) {
    MemberProcess& process = ProcessOf(member);
    if (pod.terminating && !machine.paused() && !process.stopping()) {
      context_.Trace("stopping", member);
      process.Stop();
    }
  }
  pod.ready =
      machine.serving() && !machine.host().is_learner() && machine.host().leader() != MemberId{};
}

void Platform::CutPower(const std::string& node) {
  powerless_nodes_.insert(node);
  for (const auto& [member, pod] : kubernetes_.kube.pods) {
    Machine* machine = MachineOf(member);
    if (pod.node == node && machine != nullptr) machine->LosePower();
  }
  context_.world.After(context_.dice.Between({}, seconds(1)), [this, node] {
    if (powerless_nodes_.contains(node)) kubernetes_.SetPower(node, false);
  });
}

void Platform::WriteOff(const std::string& node) {
  kubernetes_.kube.nodes.at(node).out_of_service = true;
  any_node_written_off_ = true;
}

void Platform::DestroyNode(const std::string& node) {
  CutPower(node);
  destroyed_nodes_.insert(node);
  context_.world.After(context_.dice.Between(seconds(1), seconds(2)), [this, node] {
    model::ByName<model::Node>& nodes = kubernetes_.kube.nodes;
    nodes.at(node).out_of_service = true;
    nodes[node + "b"] = {.zone = nodes.at(node).zone, .ready = true};
  });
}

void Platform::RestorePower(const std::string& node) {
  if (destroyed_nodes_.contains(node)) return;
  powerless_nodes_.erase(node);
  kubernetes_.SetPower(node, true);
  kubernetes_.kube.nodes.at(node).out_of_service = false;
}

}  // namespace quorate::simulation
