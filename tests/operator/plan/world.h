#pragma once

#include <random>
#include <set>
#include <string>
#include <vector>

#include "operator/model/status.h"
#include "tests/fakes/kubernetes/kubernetes.h"
#include "tests/operator/plan/data.h"
#include "tests/operator/plan/group.h"
#include "tests/operator/plan/world_operator.h"

namespace quorate::plan {

// The model of Kubernetes, a model of one cluster's members on it, and the real reconcile loop.
// Every step that it takes is checked against the rules that keep data, and a breach fails the test
// that is running.
class World : public kubernetes::Kubernetes {
 public:
  explicit World(int nodes = 5, uint64_t seed = 1);

  // One second passes for Kubernetes and the members.
  void Tick();

  // Adds the members' reports, the time and the operator's memory.
  Observation Complete(Observation observation);
  absl::Status Act(const Step& step, const Observation& observation);
  // Adds the members' reports, and the results of earlier calls to members.
  void InspectMembers(Observed& observed);
  // One pass of the reconcile loop, with fresh caches and no faults. Returns whether it executed a
  // step.
  bool Pass();
  bool Pass(const PassHooks& hooks);
  int fast_passes() const { return operator_.fast_passes(); }
  void RestartOperator();
  // No act lowers the node or zone failures survived, or the copies of the data. Give it each step
  // that is planned as the operator does it, with a live read if the step needs one.
  void CheckRedundancy(const Step& step);

  // What Plan and Summarize give now.
  Step Next();
  model::Status Status();
  Condition ConditionOf(const std::string& type);

  // Takes steps until Plan has none, with no time passing.
  void Reconcile();
  // Reconciles once in each second.
  void Run(int seconds);
  // Runs until the cluster has settled and nothing is terminating on a live node. False if it never
  // does.
  [[nodiscard]] bool Settle();
  // Runs until Plan gives a step with this description, and does not take it.
  [[nodiscard]] bool RunUntil(const std::string& description);

  // The member's node loses power, and is declared out of service. A second passes.
  void Destroy(const std::string& member);
  // Creates a QuorateOperation for the present cluster id, and returns its name and UID.
  std::string AskToRecover(RequestType type, RestorePoint point = {});
  bool Chance(int percent) { return static_cast<int>(random() % 100) < percent; }
  void ReplaceState(std::optional<State> state);
  std::set<std::string> VoterNames() const;
  // The tolerance of these voters where they are now, found by trying every set of nodes and of
  // zones.
  Tolerance Survived(const std::set<std::string>& voters) const;
  // The membership changes since the last call.
  std::vector<std::string> TakeChanges() { return std::exchange(group.changes, {}); }

  Group group;
  Data data{group};
  std::set<std::string> hidden;   // Members that the operator cannot reach.
  std::set<std::string> refused;  // Steps that always fail, by description.
  int lag_percent = 0;
  int acts = 0;
  std::vector<PromoteStandby> promotions;
  std::mt19937_64 random;

 private:
  void CheckPlanned(const Step& step) const;
  void CheckStopped(const std::string& member) const;
  void CheckRetirement(const Step& step) const;
  void CheckVoters(const model::MembershipChange& change) const;
  void CheckCopies(const Delete& deletion) const;
  std::string PlaceOf(const std::string& member) const;
  void FollowRecovery(const State& next);

  absl::Status Do(const Settled&, const Observation&) { return absl::OkStatus(); }
  absl::Status Do(const Wait&, const Observation&) { return absl::OkStatus(); }
  absl::Status Do(const SaveState& step, const Observation& observation);
  absl::Status Do(const ClearAlarm& step, const Observation& observation);
  absl::Status Do(const Delete& step, const Observation& observation);
  absl::Status Do(const BootstrapSeed& step, const Observation& observation);
  absl::Status Do(const RestoreSeed& step, const Observation& observation);
  absl::Status Do(const ListArchive& step, const Observation& observation);
  absl::Status Do(const FindPoint& step, const Observation& observation);
  absl::Status Do(const SetReadOnly& step, const Observation& observation);
  absl::Status Do(const StartLeases& step, const Observation& observation);
  absl::Status Do(const PromoteStandby& step, const Observation& observation);
  absl::Status Do(const Fence& step, const Observation& observation);
  absl::Status Do(const RetirePvc& step, const Observation& observation);
  absl::Status Do(const Join& step, const Observation& observation);
  absl::Status Do(const ChangeMembership& step, const Observation& observation);
  absl::Status Do(const MoveLeader& step, const Observation& observation);
  absl::Status Do(const auto& step, const Observation& observation) {
    return Write(step, observation);
  }

  bool has_had_clients_ = false;
  std::set<std::string> ever_voted_;
  std::set<std::string> names_ever_;
  std::set<std::string> settled_voters_;  // The voters when no operation was last in progress.
  ByName<Tolerance> before_replacing_;
  ByName<std::vector<ClusterId>> archives_;
  PointCheck point_check_;
  WorldOperator operator_{*this};
};

}  // namespace quorate::plan
