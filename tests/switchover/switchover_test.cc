// Two clusters follow each other, and switch over again and again while faults strike. One seed is
// one such life, of real members on simulated machines. Their clients must see one linearizable
// history.
//
//   QUORATE_SEED=7 QUORATE_SEEDS=1 build/tests/switchover_test
#include <gmock/gmock.h>

#include <sstream>

#include "member/common/base/log.h"
#include "member/follow/paths.h"
#include "tests/linearizability/check.h"
#include "tests/linearizability/text.h"
#include "tests/support/matchers.h"
#include "tests/support/seeds.h"
#include "tests/switchover/clients.h"

namespace quorate::switchover {
namespace {

using namespace std::chrono_literals;
using admin::v1::FollowState;
using admin::v1::FollowStatus;
using machines::Machine;

using Tally = std::map<std::string, int>;

class Life {
 public:
  Life(uint64_t seed, Tally& tally) : tally_(tally), world_(seed, {}) {
    world_.before_turn_off = [this](Machine& machine) {
      for (Site* site : sites_) site->Forget(machine);
    };
    world_.observer = [this](Machine& machine) { Observe(machine); };
  }

  ~Life() {
    world_.observer = nullptr;
    for (const auto& machine : world_.machines()) {
      if (machine->on()) machine->Kill();
    }
    // What is left of copies is deleted in the worker queues.
    clients_.Stop();
    world_.RunFor(1s);
  }

  void Run() {
    ASSERT_NO_FATAL_FAILURE(Begin());
    faults_ = true;
    world_.conditions = {.slow_network = 0.002, .slow_disk = 0.002, .jitter = 1ms};
    for (const Instant end = world_.now() + 25s; world_.now() < end;) {
      if (rng().Chance(0.6)) AskForPromotion();
      if (rng().Chance(0.15)) Compact();
      if (rng().Chance(0.25)) Strike(*rng().Pick(sites_), "at random");
      world_.RunFor(rng().Between(100ms, 900ms));
      for (Site* site : sites_) {
        if (rng().Chance(0.6)) site->StartAll();
      }
    }
    End();
  }

 private:
  machines::SeededRandom& rng() { return world_.rng(); }

  static const store::Store* StoreOf(const Site& site) {
    const Machine* leader = site.Leader();
    return leader != nullptr ? &leader->replica()->store() : nullptr;
  }

  static bool IsIn(const Site& site, FollowState::Phase phase) {
    return StoreOf(site) != nullptr && StoreOf(site)->following().state().phase() == phase;
  }

  void Begin() {
    east_.Bootstrap();
    clients_.Start();
    ASSERT_TRUE(world_.RunUntil([&] { return clients_.witnessed() > 20; }, 1min));
    east_.Follow(west_);
    west_.Follow(east_);
    for (Machine* machine : east_.machines()) machine->Kill();
    east_.StartAll();
    west_.Bootstrap();
    ASSERT_TRUE(world_.RunUntil([&] { return IsIn(west_, FollowState::STANDBY); }, 1min));
    clients_.UseBothSites();
  }

  void AskForPromotion() {
    Wire& wire = rng().Pick(wires_);
    wire.Switch();
    wire.CallAs<FollowStatus>(follow::kStatusPath, {}, admin::v1::FollowStatusRequest(),
                              [this, &wire](const absl::StatusOr<FollowStatus>& status) {
                                if (!status.ok() || !faults_) return;
                                admin::v1::PromoteRequest request;
                                request.set_id(rng().Next());
                                request.set_generation(status->state().generation());
                                wire.CallAs<FollowStatus>(follow::kPromotePath, {}, request,
                                                          [](const auto&) {});
                              });
  }

  // Past a standby that is cut off, which then needs a copy.
  void Compact() {
    etcdserverpb::CompactionRequest request;
    request.set_revision(clients_.witnessed() - 1);
    rng().Pick(wires_).CallAs<etcdserverpb::CompactionResponse>("/etcdserverpb.KV/Compact", {},
                                                                request, [](const auto&) {});
  }

  void CutOff(Site& site, Duration duration) {
    site.cut_off = true;
    world_.After(duration, [&site] { site.cut_off = false; });
  }

  void Strike(Site& site, const std::string& when) {
    Machine* leader = site.Leader();
    if (!faults_ || leader == nullptr) return;
    ++tally_["a fault " + when];
    const Duration duration = rng().Between(200ms, 6s);
    switch (rng().Below(6)) {
      case 0:
        return leader->Pause(duration / 2);
      case 1:
        world_.Isolate(leader->id());
        return world_.After(duration, [this] { world_.Heal(); });
      case 2:
        return CutOff(site, duration);
      case 3:
        for (Machine* machine : site.machines()) {
          if (machine->on()) machine->LosePower();
        }
        return;
      default:
        return leader->Crash();
    }
  }

  // Each step of a promotion draws faults on either side.
  void Observe(const Machine& machine) {
    if (!machine.serving()) return;
    const FollowState& state = machine.replica()->store().following().state();
    const size_t side = Raw(machine.id()) > east_.machines().size();
    if (state.generation() < steps_[side].first ||
        machine.replica()->core().leader() != machine.id())
      return;
    const std::pair step(state.generation(), state.phase());
    if (std::exchange(steps_[side], step) == step) return;
    const std::string& phase = FollowState::Phase_Name(state.phase());
    ++tally_[phase];
    // For longer than the promotion may take.
    if (faults_ && state.phase() == FollowState::FENCING && rng().Chance(0.2)) {
      world_.After(rng().Between({}, 80ms), [this] { CutOff(west_, rng().Between(4s, 5s)); });
    }
    if (!rng().Chance(0.4)) return;
    world_.After(rng().Between({}, 120ms),
                 [this, phase] { Strike(*rng().Pick(sites_), "after " + phase); });
  }

  void End() {
    faults_ = false;
    world_.conditions = {};
    for (Site* site : sites_) site->StartAll();
    world_.RunFor(15s);
    const int before = clients_.acknowledged();
    world_.RunFor(2s);
    EXPECT_GT(clients_.acknowledged(), before + 10) << "writes do not go on";
    clients_.Stop();
    const auto settled = [&] {
      const bool east_leads = IsIn(east_, FollowState::PRIMARY);
      const Site& standby = east_leads ? west_ : east_;
      const Site& primary = east_leads ? east_ : west_;
      return clients_.idle() && IsIn(primary, FollowState::PRIMARY) &&
             IsIn(standby, FollowState::STANDBY) &&
             StoreOf(standby)->history().revision() == clients_.witnessed() &&
             StoreOf(primary)->history().revision() == clients_.witnessed();
    };
    const bool has_settled = world_.RunUntil(settled, 1min);
    std::istringstream text(clients_.Text());
    const absl::StatusOr<linearizability::History> history = linearizability::Parse(text);
    ASSERT_OK(history);
    ASSERT_OK(linearizability::Check(*history));
    ASSERT_TRUE(has_settled) << StoreOf(east_)->following().state().ShortDebugString() << "\n"
                             << StoreOf(west_)->following().state().ShortDebugString();
    EXPECT_EQ(StoreOf(east_)->history().digest(), StoreOf(west_)->history().digest());
    for (const Site* site : sites_) EXPECT_EQ(StoreOf(*site)->following().state().diverged(), "");
  }

  Tally& tally_;
  machines::World world_;
  Site east_{world_, ClusterId{0xea}};
  Site west_{world_, ClusterId{0x3e}};
  const std::array<Site*, 2> sites_{&east_, &west_};
  std::array<Wire, 2> wires_{Wire(east_), Wire(west_)};
  Clients clients_{east_, west_};
  std::array<std::pair<uint64_t, FollowState::Phase>, 2> steps_{};
  bool faults_ = false;
};

TEST(Switchover, ClientsSeeOneHistoryWhateverStrikes) {
  const uint64_t first = FromEnvironment("QUORATE_SEED", 1);
  const uint64_t count = FromEnvironment("QUORATE_SEEDS", 60);
  SetLogLevel(count == 1 ? LogLevel::kInfo : LogLevel::kOff);
  Tally tally;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE(fmt::format("QUORATE_SEED={}", seed));
    Life(seed, tally).Run();
  }
  for (const auto& [what, times] : tally) fmt::print("{:>8}  {}\n", times, what);
  if (count < 60) return;
  for (const char* phase : {"COPYING", "STANDBY", "FENCING", "ABORTING", "PRIMARY"}) {
    EXPECT_GT(tally[std::string("a fault after ") + phase], 0) << phase;
  }
  EXPECT_GT(tally["COPYING"], count) << "no standby has needed a second copy";
}

}  // namespace
}  // namespace quorate::switchover
