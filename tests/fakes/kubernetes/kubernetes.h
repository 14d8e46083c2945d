#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "member/common/base/status.h"
#include "operator/model/json.h"
#include "operator/model/step.h"

namespace quorate::kubernetes {

using namespace model;

// A model of Kubernetes with one cluster's objects in it: the API server, the scheduler, the volume
// driver and the garbage collector. The test runs the pods, says which are ready, and sets the
// time.
class Kubernetes {
 public:
  // An observation, with the versions that make a write based on it conditional.
  struct Observation {
    Observed observed;
    int state_version = 0;
    int budget_version = 0;
    std::shared_ptr<const Json> resource;  // The QuorateCluster's metadata and status.

    // Whether both show the same objects, whatever their times and the members' reports.
    bool HasSameObjects(const Observation& other) const;
  };

  // What the controllers did, by member.
  struct ControllerResult {
    std::vector<std::string> deleted_volumes;
    std::vector<std::string> new_volumes;
    // The pods that have a node that is up, their volume and their image.
    std::set<std::string> running;
  };

  // The cluster "demo" has just been applied. Each node is in a zone of its own.
  explicit Kubernetes(int nodes);

  ControllerResult RunControllers();

  // Kubernetes as it is now, without the members' reports.
  Observation ReadKubernetes() const;
  // Marks which of the pods and PVCs are outdated by the spec in the same observation.
  void CompareWithSpec(Observed& observed) const;
  // Executes a step that was planned on `sight`. A call to a member returns Unimplemented, and so
  // do the steps for certificates and users, which have a model of their own in
  // tests/operator/access.
  absl::Status Write(const Step& step, const Observation& observation);
  // Aborted if the status has changed since `sight`.
  absl::Status WriteStatus(const Json& status, const Observation& observation);
  // Aborted if the state has changed since `sight`.
  absl::Status MaySave(const Observation& observation) const;

  Spec& spec() { return kube.cluster.spec; }
  State& state() { return *kube.state; }
  bool IsUp(const std::string& node) const;
  std::string NodeOf(const std::string& member) const { return kube.pvcs.at(member).local_node; }
  ByName<std::string> PodUids() const;

  void SetPower(const std::string& node, bool on) { kube.nodes.at(node).ready = on; }
  void FillAllNodes();
  // Evicts as `kubectl drain` does. False if the PodDisruptionBudget refuses.
  bool Evict(const std::string& member);
  void ReplaceState(std::optional<State> state);
  std::string NewUid() { return std::to_string(++last_uid_); }

  Observed kube;                     // What the API server holds.
  std::set<std::string> full_nodes;  // They take no pod, and only the scheduler knows.
  std::set<std::string> lingering;   // Pods that cannot go yet, because their process runs.
  bool local_volumes = true;         // Of PVCs that are bound from now on.
  bool volumes_grow = true;          // The driver grants larger requests.
  std::set<std::string> expandable_classes;
  std::set<std::string> broken_images;
  // The Events of the writes that took effect, even if the operator never got the response.
  std::vector<Event> events;

 private:
  std::string Schedule(const std::string& member) const;
  void RunPod(const std::string& name, Pod& pod, ControllerResult& result);
  void CollectGarbage(ControllerResult& result);

  absl::Status Do(const SaveState& step, const Observation& observation);
  absl::Status Do(const SetFinalizer& step, const Observation& observation);
  absl::Status Do(const Ensure& step, const Observation& observation);
  absl::Status Do(const SetDisruptionBudget& step, const Observation& observation);
  absl::Status Do(const SetProxyPart& step, const Observation& observation);
  absl::Status Do(const SetPodMonitor& step, const Observation& observation);
  absl::Status Do(const StartPod& step, const Observation& observation);
  absl::Status Do(const GrowPvc& step, const Observation& observation);
  absl::Status Do(const MarkPod& step, const Observation& observation);
  absl::Status Do(const MarkPvc& step, const Observation& observation);
  absl::Status Do(const RetirePvc& step, const Observation& observation);
  absl::Status Do(const KeepPvc& step, const Observation& observation);
  absl::Status Do(const Delete& step, const Observation& observation);
  absl::Status Do(const auto& step, const Observation&) {
    return absl::UnimplementedError("the model cannot " + Describe(step));
  }

  int state_version_ = 0;
  int budget_version_ = 0;
  std::shared_ptr<const Json> resource_;
  int last_uid_ = 0;
  ByName<Placement> placements_;
  // These two are by UID.
  std::map<std::string, std::string> pod_settings_;
  std::map<std::string, std::string> pvc_settings_;
};

}  // namespace quorate::kubernetes
