#include "tests/operator/plan/world.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "operator/plan/plan.h"
#include "operator/plan/queries/cluster.h"
#include "operator/plan/recovery/retired_members.h"
#include "operator/plan/status/status.h"

namespace quorate::plan {
namespace {

constexpr int kPatienceSeconds = 900;
constexpr int kMostStepsInARow = 100;

bool ConfigMembers(const Configuration& configuration, const std::string& name) {
  return std::ranges::count(configuration.entries, name, &ConfigMember::name) > 0;
}

}  // namespace

World::World(int nodes, uint64_t seed) : Kubernetes(nodes), random(seed) {}

void World::ReplaceState(std::optional<State> state) {
  Kubernetes::ReplaceState(std::move(state));
  // Which names were used is lost with the state.
  names_ever_.clear();
  ever_voted_.clear();
  before_replacing_.clear();
}

std::set<std::string> World::VoterNames() const {
  std::set<std::string> names;
  for (const ConfigMember& voter : Voters(group.latest)) names.insert(voter.name);
  return names;
}

void World::Tick() {
  kube.now += std::chrono::seconds(1);
  operator_.Tick();
  ever_voted_.merge(VoterNames());
  const ControllerResult result = RunControllers();
  for (const std::string& name : result.deleted_volumes) group.disks.erase(name);
  for (const std::string& name : result.new_volumes) group.Format(name);
  group.running = result.running;
  for (const std::string& name : group.running) {
    const Pod& pod = kube.pods.at(name);
    if (pod.retired) group.disks.at(name).fenced = true;
    if (pod.volume_bytes) group.quotas[name] = *pod.volume_bytes / 2;
  }
  group.Tick([&] { return static_cast<int>(random() % 100) < lag_percent; });
  data.Tick(spec());
  for (auto& [name, pod] : kube.pods) {
    // A pod on a dead node goes on saying what it said last.
    if (!IsUp(pod.node)) continue;
    pod.ready = group.running.contains(name) && VoterNames().contains(name) &&
                Raw(group.Inspect(name).leader) != 0 && group.corrupt.empty();
    if (pod.ready && pod.role == Role::kVoter) has_had_clients_ = true;
  }
}

World::Observation World::Complete(Observation observation) {
  Observed& observed = observation.observed;
  observed.now = kube.now;
  SeparateInactive(observed);
  InspectMembers(observed);
  operator_.AddProcessState(observed);
  return observation;
}

void World::InspectMembers(Observed& observed) {
  for (const std::string& name : group.running) {
    const bool has_pod = observed.pods.contains(name) || observed.inactive.pods.contains(name);
    if (has_pod && !hidden.contains(name)) observed.reports[name] = data.Inspect(name, spec());
  }
  observed.archives = archives_;
  observed.point_check = point_check_;
}

absl::Status World::Act(const Step& step, const Observation& observation) {
  ++acts;
  if (refused.contains(Describe(step))) return absl::PermissionDeniedError("it is forbidden");
  return std::visit([&](const auto& each) { return Do(each, observation); }, step);
}

void World::RestartOperator() {
  operator_.Restart();
  archives_.clear();
  point_check_ = {};
}

Step World::Next() { return Plan(Complete(ReadKubernetes()).observed); }

model::Status World::Status() {
  const Observed observed = Complete(ReadKubernetes()).observed;
  return Summarize(observed, Plan(observed));
}

Condition World::ConditionOf(const std::string& type) {
  const std::vector<Condition> conditions = Status().conditions;
  return *std::ranges::find(conditions, type, &Condition::type);
}

// A voter that works is stopped only as a follower, and while all the others work.
void World::CheckStopped(const std::string& member) const {
  const std::vector<ConfigMember> voters = Voters(group.latest);
  const auto entry = std::ranges::find(voters, member, &ConfigMember::name);
  if (entry == voters.end() || !group.IsActive(*entry) || voters.size() == 1) return;
  if (kube.cluster.deleting || kube.cluster.spec.hibernated || group.leader.empty()) return;
  if (!kube.state || !HasMember(*kube.state, member) || kube.pods.at(member).finished) return;
  EXPECT_NE(member, group.leader) << "stopped the leader";
  for (const ConfigMember& other : voters) {
    EXPECT_TRUE(group.IsActive(other) && !kube.pods.at(other.name).terminating)
        << "stopped " << member << " while " << other.name << " is away";
  }
}

// What holds of a step that is planned on a fresh observation and taken at once.
void World::CheckPlanned(const Step& step) const {
  const auto* deletion = std::get_if<Delete>(&step);
  if (deletion != nullptr && deletion->kind == ObjectKind::kPvc && !kube.cluster.deleting &&
      ever_voted_.contains(deletion->name)) {
    EXPECT_EQ(CountVoters(group.latest), kube.cluster.spec.replicas) << "not whole";
    for (const ConfigMember& voter : Voters(group.latest))
      EXPECT_TRUE(group.IsActive(voter)) << voter.name;
  }
  if (deletion != nullptr && deletion->kind == ObjectKind::kPod) CheckStopped(deletion->name);
  if (const auto* growth = std::get_if<GrowPvc>(&step)) {
    EXPECT_TRUE(expandable_classes.contains(kube.pvcs.at(growth->name).storage_class));
  }
  const auto* change = std::get_if<ChangeMembership>(&step);
  if (change == nullptr) return;
  if (change->change.action == Action::kPromote && kube.budget) {
    EXPECT_GE(kube.budget->min_available, Quorum(CountVoters(group.latest) + 1));
  }
  EXPECT_EQ(kube.state->operation->pending, change->change) << "the intent was not saved";
}

bool World::Pass() {
  return Pass({.read = [this](reconcile::ReadFrom) { return ReadKubernetes(); },
               .execute =
                   [this](const Step& step, const Observation& observation) {
                     CheckPlanned(step);
                     CheckRetirement(step);
                     CheckRedundancy(step);
                     return Act(step, observation);
                   }});
}

bool World::Pass(const PassHooks& hooks) {
  const bool executed = operator_.Pass(hooks);
  if (!executed) CheckRedundancy(Settled{});
  return executed;
}

void World::Reconcile() {
  for (int i = 0; i < kMostStepsInARow; ++i) {
    if (!Pass()) return;
  }
  ADD_FAILURE() << "Plan never rests; next it would " << Describe(Next());
}

void World::Run(int seconds) {
  for (int i = 0; i < seconds; ++i) {
    Tick();
    Reconcile();
  }
}

bool World::Settle() {
  int settled_for = 0;
  for (int i = 0; i < kPatienceSeconds && !testing::Test::HasFailure(); ++i) {
    const int acts_before = acts;
    Run(1);
    // Plan does not wait for the clean-up after a removal, so its steps come between rests.
    const bool rests = acts == acts_before && std::holds_alternative<Settled>(Next());
    settled_for = rests ? settled_for + 1 : 0;
    if (settled_for == 3) return true;
  }
  ADD_FAILURE() << "not settled: " << ConditionOf("Ready").message;
  return false;
}

bool World::RunUntil(const std::string& description) {
  for (int i = 0; i < kPatienceSeconds; ++i) {
    if (Describe(Next()) == description) return true;
    if (!Pass()) Tick();
  }
  return false;
}

absl::Status World::Do(const SaveState& step, const Observation& observation) {
  QUORATE_RETURN_IF_ERROR(MaySave(observation));
  for (const Member& member : step.state.members) {
    const bool is_new =
        member.phase == MemberPhase::kPlanned && !HasMember(*kube.state, member.name);
    const bool unused = names_ever_.insert(member.name).second;
    EXPECT_TRUE(unused || !is_new) << member.name << " is used again";
  }
  const auto steps = [](const std::optional<State>& state) {
    return state && state->operation ? state->operation->steps : std::vector<VerifiedChange>();
  };
  if (const auto after = steps(step.state); after.size() > steps(kube.state).size()) {
    for (const std::string& name : after.back().confirmed_by) {
      EXPECT_GE(observation.observed.reports.at(name).configuration.index, after.back().index)
          << name;
    }
  }
  FollowRecovery(step.state);
  return Write(step, observation);
}

absl::Status World::Do(const ClearAlarm& step, const Observation&) {
  if (step.alarm == AlarmType::kCorrupt) {
    EXPECT_EQ(FindConfigMember(group.latest, step.member), nullptr)
        << "a corrupt member may serve again";
  }
  (step.alarm == AlarmType::kNoSpace ? group.no_space : group.corrupt).erase(step.member);
  return absl::OkStatus();
}

absl::Status World::Do(const Delete& step, const Observation& observation) {
  QUORATE_RETURN_IF_ERROR(Write(step, observation));
  const bool wanted = kube.cluster.deleting && spec().when_deleted == WhenDeleted::kDelete;
  if (step.kind == ObjectKind::kState) {
    EXPECT_TRUE(wanted);
    ReplaceState(std::nullopt);
  } else if (step.kind == ObjectKind::kPvc) {
    EXPECT_TRUE(wanted || !VoterNames().contains(step.name)) << "deleted the PVC of " << step.name;
    EXPECT_EQ(kube.pvcs.at(step.name).kept, "") << "deleted the PVC of " << step.name;
  }
  return absl::OkStatus();
}

absl::Status World::Do(const BootstrapSeed& step, const Observation& observation) {
  if (step.cluster_id) return data.BootstrapStandby(step);
  const bool repeat = group.IsIntact(step.seed_member);
  QUORATE_RETURN_IF_ERROR(
      group.BootstrapSeed(observation.observed.state->cluster_id, step.seed_member));
  if (repeat) return absl::OkStatus();
  EXPECT_FALSE(has_had_clients_) << step.seed_member.name
                                 << " bootstrapped the cluster a second time";
  return absl::OkStatus();
}

absl::Status World::Do(const Join& step, const Observation& observation) {
  return group.Join(observation.observed.state->cluster_id, step.learner);
}

absl::Status World::Do(const ChangeMembership& step, const Observation& observation) {
  if (!ConfigMembers(group.latest, step.leader))
    return absl::UnavailableError("it has left the cluster");
  QUORATE_RETURN_IF_ERROR(group.Change(step.change));
  // The operator may die between the two calls of this step.
  const bool joins =
      step.change.action == Action::kAddLearner && static_cast<int>(random() % 100) >= lag_percent;
  return joins ? Do(Join{step.change.subject}, observation) : absl::OkStatus();
}

absl::Status World::Do(const MoveLeader& step, const Observation&) {
  return group.MoveLeader(step.target.name);
}

}  // namespace quorate::plan
