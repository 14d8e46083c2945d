// The planner's preconditions are types. Most of these tests run in the compiler.
#include "operator/plan/views.h"

#include <type_traits>

#include "operator/plan/busy_state.h"
#include "operator/plan/lifecycle/deletion.h"
#include "operator/plan/membership/conf_changes.h"
#include "operator/plan/membership/replace_lost_member.h"
#include "operator/plan/membership/verification.h"
#include "operator/plan/objects/objects.h"
#include "operator/plan/plan.h"
#include "operator/plan/state_updates.h"
#include "tests/operator/plan/fixture.h"

namespace quorate::plan {
namespace {

// ---- Only a gate makes a view.

template <typename View, typename... Weaker>
constexpr bool kNeedsAGate = !std::is_default_constructible_v<View> && !std::is_aggregate_v<View> &&
                             (!std::is_constructible_v<View, const Weaker&> && ...);

static_assert(kNeedsAGate<WithoutState, Observed, WithState>);
static_assert(kNeedsAGate<WithState, Observed, WithoutState>);
static_assert(kNeedsAGate<WithoutLeader, Observed, WithState, WithLeader>);
static_assert(kNeedsAGate<WithLeader, Observed, WithState, WithoutLeader>);
static_assert(kNeedsAGate<Bootstrapping, Observed, WithState>);
static_assert(kNeedsAGate<Busy, Observed, WithState, WithLeader, Idle>);
static_assert(kNeedsAGate<Idle, Observed, WithState, WithLeader, Busy>);
static_assert(!std::is_constructible_v<WithLeader, const WithState&, const Member&, const Report&>);

template <typename Argument>
constexpr bool kHasAView = requires { IfState(std::declval<Argument>()); };

static_assert(kHasAView<const Observed&>);
static_assert(!kHasAView<Observed>, "a view of a temporary would dangle");

// ---- A rule fits its own table, and cannot even be called with an earlier table's view.

template <auto kRule, typename Own, typename... Others>
constexpr bool kFitsOnly = std::is_convertible_v<decltype(kRule), Rule<Own>> &&
                           (!std::is_convertible_v<decltype(kRule), Rule<Others>> && ...) &&
                           (!std::is_invocable_v<decltype(kRule), const Others&> && ...);

static_assert(kFitsOnly<TearDown, Observed>);
static_assert(kFitsOnly<RunMembers, WithState, Observed>);
static_assert(kFitsOnly<FollowConfiguration, WithLeader, Observed, WithState>);
static_assert(kFitsOnly<PromoteLearner, Busy, Observed, WithState, WithLeader, Idle>);
static_assert(kFitsOnly<BeginReplacement, Idle, Observed, WithState, WithLeader, Busy>);

// ---- An operation begins only where none is running.

template <typename View>
constexpr bool kCanBegin = requires(const View& view) { BeginOperation(view, Operation()); } ||
                           requires(const View& view) { BusyState::Begin(view, Operation()); };

template <typename View>
constexpr bool kCanCreate = requires(const View& view) { BusyState::Create(view, ClusterId()); };

static_assert(kCanBegin<Idle>);
static_assert(!kCanBegin<Busy> && !kCanBegin<WithLeader> && !kCanBegin<WithState>);
static_assert(kCanCreate<WithoutState>);
static_assert(!kCanCreate<Observed> && !kCanCreate<WithState>);
static_assert(!std::is_constructible_v<BusyState, State, Operation>);
static_assert(!std::is_constructible_v<BusyState, const Idle&>);

class Gates : public Cluster3 {
 protected:
  Observed Observe() { return world_.Complete(world_.ReadKubernetes()).observed; }
};

TEST_F(Gates, EachOneOpensOnlyWhileItsConditionHolds) {
  Observed observed = Observe();
  const std::optional<WithLeader> cluster = IfLeader(observed);
  ASSERT_TRUE(cluster);
  EXPECT_EQ(cluster->leader_name(), "demo-1");
  EXPECT_TRUE(std::holds_alternative<Idle>(CheckOperation(*cluster)));

  observed.state->operation = Operation{.kind = OperationKind::kGrow};
  EXPECT_EQ(IfBusy(IfLeader(observed).value()).value().operation().kind, OperationKind::kGrow);
  EXPECT_FALSE(IfBootstrapping(IfState(observed).value()));

  for (auto& [id, peer] : observed.reports.at("demo-1").peers) peer.active = false;
  EXPECT_FALSE(IfLeader(observed));
  EXPECT_TRUE(IfState(observed));

  observed.state.reset();
  EXPECT_FALSE(IfState(observed));
  EXPECT_FALSE(IfLeader(observed));
}

TEST_F(Gates, ARecoveryCancelsTheRunningOperationBeforeItBeginsItsOwn) {
  State state = world_.state();
  state.operation = Operation{.kind = OperationKind::kGrow};
  const BusyState next = BusyState::Supersede(state, {.kind = OperationKind::kRestore}, Time());
  EXPECT_EQ(next.operation().kind, OperationKind::kRestore);
  EXPECT_EQ(next.history.back().kind, OperationKind::kGrow);
  EXPECT_THAT(next.history.back().cancel_reason, HasSubstr("a new cluster"));
}

TEST_F(Gates, AStateThatIsNeitherBootstrappedNorBeingCreatedIsReported) {
  Observed observed = Observe();
  observed.state->bootstrapped = false;
  const Step step = Plan(observed);
  ASSERT_TRUE(std::holds_alternative<Wait>(step)) << Describe(step);
  EXPECT_EQ(std::get<Wait>(step).reason, "StateUnreadable");
}

}  // namespace
}  // namespace quorate::plan
