#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "tests/fakes/kubernetes/kubernetes.h"
#include "tests/simulation/context.h"
#include "tests/simulation/member_process.h"
#include "tests/support/memory_bucket.h"

namespace quorate::simulation {

// What the cluster runs on: the model of Kubernetes, kubelets that run a real member in each pod,
// and the bucket. A machine stands for a member's volume and the process on it.
class Platform {
 public:
  // As many as the largest cluster has voters, so that a replacement may have to share a node.
  static constexpr int kNodes = 7;

  explicit Platform(Context& context);

  kubernetes::Kubernetes& kubernetes() { return kubernetes_; }
  model::Spec& spec() { return kubernetes_.spec(); }
  // The operator's state says, or once said, that the cluster is bootstrapped. Until then no client
  // can reach the cluster.
  bool bootstrapped() const { return bootstrapped_; }
  // Null if the member has no volume.
  Machine* MachineOf(const std::string& member) const;

  // The member's machine must be on.
  MemberProcess& ProcessOf(const std::string& member);
  // The operator has at some time retired the member, so the member may be fenced.
  bool WasRetired(MemberId id) const { return retired_.contains(id); }

  // Adds each PVC and its pod to the trace.
  void TraceObjects() const;

  // Gives the cluster spec.backup. Call it before the first pod starts.
  void EnableBackup();
  const std::shared_ptr<MemoryBucket>& bucket() const { return bucket_; }

  // Call it after each write of the state.
  void OnStateSaved();

  // Kubernetes notices a little later.
  void CutPower(const std::string& node);
  void RestorePower(const std::string& node);
  // A person declares a node without power to be out of service, although it may come back.
  void WriteOff(const std::string& node);
  bool any_node_written_off() const { return any_node_written_off_; }
  // The node never comes back. A person soon marks it as out of service, and adds a new node.
  void DestroyNode(const std::string& node);
  bool IsDestroyed(const std::string& node) const { return destroyed_nodes_.contains(node); }

  void OnTurnOff(const Machine& machine) { processes_.erase(machine.id()); }

  MemberProcess::Observer restore_observer;
  std::function<void(const model::State&)> on_state_saved;

 private:
  void Tick();
  void MakeVolume(const std::string& member);
  void DeleteVolume(const std::string& member);
  void RunKubelet(const std::string& member, model::Pod& pod, bool may_run);

  Context& context_;
  kubernetes::Kubernetes kubernetes_{kNodes};
  model::ByName<Machine*> machines_;
  std::map<MemberId, MemberProcess> processes_;
  std::set<MemberId> retired_;
  const std::shared_ptr<MemoryBucket> bucket_ = std::make_shared<MemoryBucket>();
  std::optional<archive::Settings> backup_;
  std::set<std::string> destroyed_nodes_;
  bool any_node_written_off_ = false;
  std::set<std::string> powerless_nodes_;
  bool bootstrapped_ = false;
};

}  // namespace quorate::simulation
