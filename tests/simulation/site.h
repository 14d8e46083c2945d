#pragma once

#include <set>
#include <string>

#include "tests/fakes/kubernetes/kubernetes.h"
#include "tests/simulation/scene.h"

namespace quorate::simulation {

// The model of Kubernetes, with kubelets that run a real member in each pod. A machine stands for a
// member's volume and the process on it.
class Site {
 public:
  // As many as the most voters, so that a replacement may have to share one.
  static constexpr int kNodes = 7;

  explicit Site(Scene& scene);

  kubernetes::Kubernetes& kubernetes() { return kubernetes_; }
  model::Spec& spec() { return kubernetes_.spec(); }
  // The state says so, or has said so. Until then no client can reach the cluster.
  bool bootstrapped() const { return bootstrapped_; }
  // Null if the member has no volume.
  Machine* MachineOf(const std::string& member) const;

  // Call it after each write of the state.
  void OnStateSaved();

  // Kubernetes notices a little later.
  void CutPower(const std::string& node);
  void RestorePower(const std::string& node);
  void OnTurnOff(const Machine& machine) { stopping_.erase(machine.id()); }

 private:
  void Tick();
  void MakeVolume(const std::string& member);
  void DeleteVolume(const std::string& member);
  void RunKubelet(const std::string& member, model::Pod& pod, bool may_run);

  Scene& scene_;
  kubernetes::Kubernetes kubernetes_{kNodes};
  model::ByName<Machine*> machines_;
  std::set<MemberId> stopping_;
  std::set<std::string> dark_nodes_;
  bool bootstrapped_ = false;
};

}  // namespace quorate::simulation
