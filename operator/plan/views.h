// The planner's preconditions, as types. A rule or a query takes the view that it needs, and only a
// gate in this file can make that view. So code that needs a state, a leader or an idle cluster
// does not compile where that has not been checked.
//
//   Observed
//     CheckState      -> WithoutState  | WithState
//     CheckLeader     -> WithoutLeader | WithLeader     (from WithState)
//     CheckOperation  -> Busy          | Idle           (from WithLeader)
//
// A view converts to each view above it. It points into the Observed, which must outlive the view
// and keep its state and its reports.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "operator/model/names.h"
#include "operator/model/observed.h"
#include "operator/model/step.h"

namespace quorate::plan {

using namespace model;

class WithoutState;
class WithState;
class WithoutLeader;
class WithLeader;
class Busy;
class Idle;
class Bootstrapping;

// ---- The gates

std::variant<WithoutState, WithState> CheckState(const Observed& observed);
std::variant<WithoutLeader, WithLeader> CheckLeader(const WithState& cluster);
std::variant<Busy, Idle> CheckOperation(const WithLeader& cluster);
std::optional<Bootstrapping> IfBootstrapping(const WithState& cluster);

// The same gates, for code that needs only one of the two results.
std::optional<WithState> IfState(const Observed& observed);
std::optional<WithLeader> IfLeader(const WithState& cluster);
std::optional<WithLeader> IfLeader(const Observed& observed);
std::optional<Busy> IfBusy(const WithLeader& cluster);

// A view of a temporary would dangle.
void CheckState(const Observed&&) = delete;
void IfState(const Observed&&) = delete;
void IfLeader(const Observed&&) = delete;

// ---- The views

// What all views have in common: the observation, and short names for its most used parts.
class ObservedView {
 public:
  operator const Observed&() const { return *observed_; }
  const Observed& observed() const { return *observed_; }

  const Cluster& resource() const { return observed_->cluster; }
  const Spec& spec() const { return observed_->cluster.spec; }
  Time now() const { return observed_->now; }
  const ByName<Pod>& pods() const { return observed_->pods; }
  const ByName<Pvc>& pvcs() const { return observed_->pvcs; }
  const InactiveObjects& inactive() const { return observed_->inactive; }
  const ByName<ManagedObject>& secrets() const { return observed_->secrets; }
  const ByName<Node>& nodes() const { return observed_->nodes; }
  const ByName<Report>& reports() const { return observed_->reports; }
  const Security& security() const { return observed_->security; }

 protected:
  explicit ObservedView(const Observed& observed) : observed_(&observed) {}

 private:
  const Observed* observed_;
};

// NAME-state gave no state, so no operation can be running.
class WithoutState final : public ObservedView {
 private:
  friend std::variant<WithoutState, WithState> CheckState(const Observed&);
  explicit WithoutState(const Observed& observed) : ObservedView(observed) {}
};

// NAME-state was read.
class WithState : public ObservedView {
 public:
  const State& state() const { return *observed().state; }

 private:
  friend std::variant<WithoutState, WithState> CheckState(const Observed&);
  friend class Hypothetical;
  explicit WithState(const Observed& observed) : ObservedView(observed) {}
};

// A copy of an observation with another state in it, for asking the queries what would hold then.
// Unlike the other views, it owns its data.
class Hypothetical final : public WithState {
 public:
  Hypothetical(Observed observed, State state);

 private:
  explicit Hypothetical(std::unique_ptr<const Observed> copy);

  std::unique_ptr<const Observed> copy_;
};

// The operator reaches no leader that hears from a quorum.
class WithoutLeader final : public WithState {
 private:
  friend std::variant<WithoutLeader, WithLeader> CheckLeader(const WithState&);
  explicit WithoutLeader(const WithState& cluster) : WithState(cluster) {}
};

// A member of this cluster has just reported that it leads, and that it hears from a quorum.
class WithLeader : public WithState {
 public:
  const Report& leader() const { return *leader_; }
  const std::string& leader_name() const { return member_->name; }
  // The configuration that the leader has applied.
  const Configuration& configuration() const { return leader_->configuration; }

 private:
  friend std::variant<WithoutLeader, WithLeader> CheckLeader(const WithState&);
  WithLeader(const WithState& cluster, const Member& member, const Report& leader)
      : WithState(cluster), member_(&member), leader_(&leader) {}

  const Member* member_;
  const Report* leader_;
};

// There is a leader, and an operation is running.
class Busy final : public WithLeader {
 public:
  const Operation& operation() const { return *state().operation; }

 private:
  friend std::variant<Busy, Idle> CheckOperation(const WithLeader&);
  explicit Busy(const WithLeader& cluster) : WithLeader(cluster) {}
};

// There is a leader, and no operation is running.
class Idle final : public WithLeader {
 private:
  friend std::variant<Busy, Idle> CheckOperation(const WithLeader&);
  explicit Idle(const WithLeader& cluster) : WithLeader(cluster) {}
};

// The cluster is not bootstrapped yet, and its Create operation is running.
class Bootstrapping final : public WithState {
 public:
  const Operation& operation() const { return *state().operation; }

 private:
  friend std::optional<Bootstrapping> IfBootstrapping(const WithState&);
  explicit Bootstrapping(const WithState& cluster) : WithState(cluster) {}
};

// An entry of a table in plan.cc. It returns nothing if it has nothing to do or to wait for.
template <typename View>
using Rule = std::optional<Step> (*)(const View&);

}  // namespace quorate::plan
