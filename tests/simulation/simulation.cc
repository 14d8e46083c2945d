#include "tests/simulation/simulation.h"

#include <algorithm>
#include <array>
#include <set>

#include "member/common/api/storage.pb.h"
#include "member/common/base/check.h"
#include "member/common/base/hash.h"
#include "member/raft/membership.h"
#include "member/replica/replica.h"
#include "member/store/tables.h"
#include "operator/model/names.h"
#include "tests/simulation/administrator.h"
#include "tests/simulation/clients.h"
#include "tests/simulation/faults.h"
#include "tests/simulation/lasting_faults.h"
#include "tests/simulation/status_check.h"

namespace quorate::simulation {
namespace {

constexpr Duration kTimeWithFaults = seconds(8);
// A recovery takes seconds, and a second one should have time to start.
constexpr Duration kTimeWithDisasters = seconds(12);
// A typical seed has some ten thousand events.
constexpr int kMaxEvents = 2'000'000;
constexpr Duration kTimeToSettle = seconds(60);
// The owner may have to ask three times.
constexpr Duration kTimeToSettleAfterDisasters = seconds(150);

// Small limits, so that a short run trims logs, reads them from disk, and sends snapshots in many
// chunks.
replica::Options ChooseOptions(uint64_t seed) {
  machines::SeededRandom dice(~seed);
  return {.heartbeat_interval = milliseconds(150),
          .election_timeout = milliseconds(450),
          .token_ttl = dice.Chance(0.15) ? seconds(2) : std::chrono::minutes(30),
          .bcrypt_cost = 4,
          .max_learners = 1 + dice.Below(2),
          .hash_check_interval = milliseconds(2500),
          .watch_progress_interval = seconds(1),
          .lease_checkpoint_interval = milliseconds(dice.Chance(0.3) ? 500 : 60'000),
          .snapshot_count = dice.Chance(0.5) ? 4U + dice.Below(20) : 10000U,
          .log_segment_bytes = 2000U + dice.Below(12000),
          .snapshot_chunk_bytes = 300U + dice.Below(6000),
          .log_tail_bytes = dice.Chance(0.8) ? 200U + dice.Below(2000) : 8U << 20,
          .image_min_bytes = dice.Chance(0.7) ? 200U + dice.Below(3000) : 32U << 20,
          .image_page_changes = 4 + dice.Below(60),
          .min_stall_timeout = milliseconds(1200)};
}

// Without the archive backlog, which each member groups by its own apply batches, and without the
// image of the index, which each writes when it likes.
uint64_t ContentOf(const Machine& machine) {
  uint64_t sum = 0;
  const auto add = [&](std::string_view key, std::string_view value) {
    const store::Table table{key.front()};
    if (api::Progress progress; table == store::Table::kProgress) {
      store::Parse(value, progress).IgnoreError();
      progress.clear_image_revision();
      progress.clear_digest();
      sum = Checksum(progress.SerializeAsString(), sum);
    } else if (table != store::Table::kBacklog && !store::IsDerived(key)) {
      sum = Checksum(value, Checksum(key, sum));
    }
    return true;
  };
  machine.replica()->engine().Scan("", add).IgnoreError();
  return sum;
}

class Simulation {
 public:
  Simulation(uint64_t seed, bool disasters)
      : context_(seed, ChooseOptions(seed)), disasters_(disasters) {
    context_.world.observer = [this](Machine& machine) { Observe(machine); };
    context_.world.before_turn_off = [this](Machine& machine) {
      generations_.OnTurnOff(machine);
      platform_.OnTurnOff(machine);
    };
    platform_.on_state_saved = [this](const model::State& state) {
      if (generations_.OnStateSaved(state)) losses_.OnNewGeneration();
    };
  }

  RunResult Run() {
    constexpr std::array kSizes = {1, 3, 3, 3, 3, 5};
    platform_.spec().replicas = dice_.Pick(kSizes);
    if (disasters_) ChooseRecoverySettings();
    leading_.Start();
    if (dice_.Chance(0.8)) {
      const bool created = RunUntil([&] { return leading_.settled(); });
      context_.Require(created, "the cluster is not created: {}", leading_.status().waiting_for);
    }
    BeginFaults();
    context_.world.RunUntil([&] { return !ok(); },
                            disasters_ ? kTimeWithDisasters : kTimeWithFaults);
    EndFaults();
    if (Settle()) InjectLastingFaults();
    administrator_.CheckReceipts();
    CountTotals();
    return {context_.status(), std::move(context_.counts),
            context_.safety().Fingerprint() ^ dice_.Next()};
  }

 private:
  bool ok() const { return context_.ok(); }

  Generation& current() { return generations_.current(); }

  void ChooseRecoverySettings() {
    using enum model::QuorumLossPolicy;
    constexpr std::array kPolicies = {kManual, kManual, kFromSurvivor, kFromSurvivorThenBackup,
                                      kFromSurvivorThenBackup};
    platform_.spec().quorum_loss = dice_.Pick(kPolicies);
    // A restore waits half of this for the last writes, which are shipped every two seconds.
    platform_.spec().unreachable_for = seconds(4 + dice_.Below(3));
    if (dice_.Chance(0.9)) platform_.EnableBackup();
    owner_.Start();
  }

  void Observe(Machine& machine) {
    using State = host::Host::State;
    QUORATE_CHECK(++events_ < kMaxEvents, "{} is busy without end", machine.name());
    if (!machine.on()) return;
    generations_.Observe(machine);
    losses_.Observe(machine);
    if (const replica::Replica* replica = machine.replica()) {
      if (replica->core().log().doubt() && in_doubt_.insert(machine.id()).second) {
        context_.Count("harm: logs in doubt");
      }
      if (replica->health().stalled() && stalled_.insert(machine.id()).second) {
        context_.Count("harm: members stalled");
      }
      if (replica->stats().log_entries_read > 0 && feeding_.insert(machine.id()).second) {
        context_.Count("raft: leaders that sent entries from disk");
      }
      if (replica->space().kept_log_bytes > 0 && keeping_.insert(machine.id()).second) {
        context_.Count("raft: members that kept segments for others");
      }
      if (!replica->store().frozen()) {
        installing_.erase(machine.id());
      } else if (installing_.insert(machine.id()).second) {
        context_.Count("raft: snapshots installed");
      }
      return;
    }
    const State state = machine.host().state();
    const bool explained =
        state == State::kBlank || losses_.ExplainsStop(machine) ||
        ((state == State::kFenced || state == State::kRemoved) &&
         platform_.WasRetired(machine.id())) ||
        (state == State::kFailed && machine.disk().has_failed()) ||
        (state == State::kRemoved && raft::WasRemoved(context_.Configuration(), machine.id()));
    context_.Require(explained, "{} has stopped without cause: {}", machine.name(),
                     machine.host().reason());
    if (state == State::kFailed) machine.Kill();
  }

  // Some seeds stress Raft, some on the operator, and some on both.
  void BeginFaults() {
    using enum Faults::Target;
    const int focus = dice_.Below(3);
    const bool on_raft = focus != 0;
    const bool on_operator = focus != 1;
    faults_active_ = true;
    BeginClients(on_raft ? milliseconds(25 + dice_.Below(50)) : milliseconds(150));
    faults_.Begin(kMembers, milliseconds(on_raft ? 120 + dice_.Below(500) : 2000));
    if (on_operator) {
      faults_.Begin(kKubernetes, milliseconds(1000 + dice_.Below(3000)));
      faults_.Begin(kOperator, milliseconds(400 + dice_.Below(1000)));
      faults_.Begin(kSpec, milliseconds(1500 + dice_.Below(3000)));
    }
    if (disasters_) {
      faults_.Begin(kData, milliseconds(1500 + dice_.Below(2000)));
      if (platform_.spec().backup) faults_.Begin(kBucket, seconds(3 + dice_.Below(8)));
    }
    // The operator cannot replace a lost disk while its quorum depends on an external member.
    if (disasters_ || dice_.Chance(on_operator ? 0.85 : 0.4))
      return faults_.Begin(kDisks, seconds(2 + dice_.Below(6)));
    platform_.spec().paused = platform_.bootstrapped() && dice_.Chance(0.6);
    context_.Repeat(milliseconds(100 + dice_.Below(500)), [this] {
      if (faults_active_ && platform_.bootstrapped()) administrator_.ChangeAnything();
    });
  }

  void BeginClients(Duration mean) {
    context_.Repeat(mean, [this] {
      if (faults_active_) generations_.ActAsStaleClient();
      Machine* machine =
          faults_active_ && platform_.bootstrapped() ? context_.AnyServing() : nullptr;
      if (machine == nullptr) return;
      for (int burst = dice_.Chance(0.1) ? 6 : 1; burst > 0; --burst)
        current().clients.Act(*machine);
      if (dice_.Chance(0.3)) current().watchers.Act();
    });
  }

  void EndFaults() {
    faults_active_ = false;
    platform_.spec().paused = false;
    faults_.End();
    owner_.OnFaultsEnded();
    // A pass that began before this moment proves nothing.
    leading_.Start();
  }

  // Polls `holds` until it is true, or the time to settle is over.
  bool RunUntil(const std::function<bool()>& holds) {
    for (const Instant end =
             context_.world.now() + (disasters_ ? kTimeToSettleAfterDisasters : kTimeToSettle);
         ok() && context_.world.now() < end;) {
      if (holds()) return true;
      context_.world.RunFor(milliseconds(50));
    }
    return false;
  }

  // The operator is paused, or it would replace the members that have the faults.
  void InjectLastingFaults() {
    // A member may not have noticed yet that its disk is lost.
    const auto has_lost_disk = [this](const Machine* member) { return losses_.Includes(*member); };
    if (!dice_.Chance(0.3) || std::ranges::any_of(Members(), has_lost_disk)) return;
    // A stall outlasts the other faults. And a NOSPACE that was lost on its way to one leader is
    // sent to the next, until it times out.
    const auto has_earlier_fault = [this](const Machine* member) {
      return member->stalled() ||
             (context_.filled_disks.contains(member->id()) && member->replica() != nullptr &&
              member->replica()->stats().proposals_pending > 0);
    };
    // Meanwhile the operator may replace the member.
    const auto is_calm = [&] {
      return std::ranges::none_of(Members(), has_earlier_fault) && AtSpec();
    };
    context_.Require(RunUntil(is_calm), "a stall or a proposal never ends");
    platform_.spec().paused = true;
    CheckProgressUnderLastingFaults(context_, current().clients, Members());
  }

  // Returns whether the cluster has reached its spec.
  bool Settle() {
    std::string_view unmet;
    if (RunUntil([&] { return (unmet = FirstUnmetCondition()).empty(); })) {
      CheckMembersHoldSameData();
      generations_.CheckOrigin(leading_.status());
      if (platform_.spec().backup) CheckBackup();
      context_.Count("end: at its spec");
      return ok();
    }
    const model::Status& status = leading_.status();
    platform_.TraceObjects();
    const bool doubt = losses_.HasLastingDoubt();
    const bool recoverable = disasters_ && (current().shipped != 0 || losses_.HasIntactVoter());
    context_.Require(
        (losses_.quorum_at_risk() || doubt) && !recoverable && !Holds(status, "Available"),
        "{}; the status is {}: {}", unmet, status.phase, status.waiting_for);
    context_.Count(doubt ? "end: quorum lost, by a lost disk and a log in doubt"
                         : "end: quorum lost, by a disk that failed during a change");
    return false;
  }

  void CheckBackup() {
    const Revision revision = current().history.revision();
    const bool shipped = RunUntil([&] {
      return current().shipped >= revision && Holds(leading_.status(), "BackupsCurrent");
    });
    context_.Require(shipped, "the archive stays at revision {} of {}", current().shipped,
                     revision);
    if (ok()) generations_.CheckArchive(revision);
  }

  // Makes the clients take their next steps, and names the first condition that does not hold yet.
  // All conditions must hold at the same moment.
  std::string_view FirstUnmetCondition() {
    if (!administrator_.RemoveExternalMembers())
      return "a member that was added by hand cannot be removed";
    if (!AtSpec()) return "the cluster does not reach its spec";
    if (AnyNoSpace()) return "NOSPACE stays, although the disks have room";
    if (!AllRespond()) return "not every member takes a write and a read";
    if (!RemovedHaveStopped()) return "a removed member runs on, although it knows whom to ask";
    if (!current().watchers.CatchUp()) return "a watcher does not get its events";
    if (!Converged()) return "the members do not come to rest at one index, with no lease";
    return "";
  }

  std::vector<Machine*> Members() const {
    std::vector<Machine*> members;
    for (const api::Member& member : context_.Configuration().members()) {
      members.push_back(context_.world.Find(MemberId{member.id()}));
    }
    return members;
  }

  // The operator reports that the cluster is at its spec, and the cluster really is.
  bool AtSpec() {
    const Instant quiet = std::max(leading_.quiet_at(), standby_.quiet_at());
    if (!leading_.settled() || leading_.status().phase != "Healthy" ||
        context_.world.now() <= quiet)
      return false;
    model::Observed seen = platform_.kubernetes().ReadKubernetes().observed;
    if (!seen.state) return false;
    // Files left by a wipe may keep a removed member from starting, and its PVC then stays
    // unexamined. A PVC also stays if it waits for a Spread, which is tried only once an hour, or
    // belongs to a replaced cluster.
    for (const model::KeptPvc& pvc : leading_.status().kept_pvcs) {
      const model::Pvc* stored = model::Find(seen.pvcs, pvc.name);
      const bool of_old_cluster =
          stored != nullptr && stored->cluster_id != leading_.status().cluster_id;
      if (pvc.reason == model::kKeptForRedundancy || of_old_cluster) seen.pvcs.erase(pvc.name);
      const Machine* machine = platform_.MachineOf(pvc.name);
      if (machine == nullptr || machine->on() || !losses_.Includes(*machine)) continue;
      seen.pods.erase(pvc.name);
      seen.pvcs.erase(pvc.name);
    }
    for (const std::string& retired : leading_.status().retired_pvcs) seen.pvcs.erase(retired);
    for (const model::Member& member : seen.state->members) {
      if (!IsUnprovenVoter(member)) continue;
      seen.pods.erase(member.name);
      seen.pvcs.erase(member.name);
    }
    const model::Spec& spec = seen.cluster.spec;
    const auto as_specified = [&](const Machine* member) {
      if (member == nullptr || !member->serving() || member->paused()) return false;
      const model::Pod* pod = model::Find(seen.pods, member->name());
      return raft::IsVoter(context_.Configuration(), member->id()) && pod != nullptr &&
             !pod->outdated && !pod->terminating &&
             seen.pvcs.at(member->name()).storage_class == spec.storage_class.value_or("standard");
    };
    const std::vector<Machine*> members = Members();
    return std::ssize(members) == spec.replicas && seen.pods.size() == members.size() &&
           seen.pvcs.size() == members.size() && std::ranges::all_of(members, as_specified);
  }

  // A rebuilt state takes every PVC for a voter's. If the member never joined and its node is
  // destroyed, the member can never show that its disk is blank, so its PVC and pod stay.
  bool IsUnprovenVoter(const model::Member& member) {
    const model::Pvc* pvc = model::Find(platform_.kubernetes().kube.pvcs, member.name);
    return member.phase == model::MemberPhase::kVoter && pvc != nullptr &&
           platform_.IsDestroyed(pvc->local_node) &&
           raft::FindMember(context_.Configuration(), member.id) == nullptr &&
           !raft::WasRemoved(context_.Configuration(), member.id);
  }

  bool AnyNoSpace() const {
    return std::ranges::any_of(Members(), [](const Machine* member) {
      return member->replica()->store().alarms().Has(etcdserverpb::NOSPACE);
    });
  }

  bool AllRespond() {
    std::vector<Machine*> silent = Members();
    std::erase_if(silent, [&](const Machine* member) { return current().clients.Passed(*member); });
    for (Machine* member : silent) current().clients.Probe(*member);
    return silent.empty();
  }

  // A member that was cut off until all its peers had left too cannot learn of its removal.
  bool RemovedHaveStopped() const {
    const std::vector<Machine*> members = Members();
    return std::ranges::none_of(context_.world.machines(), [&](const auto& machine) {
      const auto known = [&](const Machine* member) { return machine->Dials(member->id()); };
      return raft::WasRemoved(context_.Configuration(), machine->id()) &&
             std::ranges::any_of(members, known);
    });
  }

  // This includes that all leases have expired, since nobody renews them.
  bool Converged() {
    const Machine* leader = context_.AnyLeader();
    return leader != nullptr && std::ranges::all_of(Members(), [&](const Machine* member) {
             const store::Store& store = member->replica()->store();
             return LogIndex{store.applied().index()} ==
                        leader->replica()->core().log().last().index &&
                    !store.sweeping() && !store.history().sweeping() &&
                    store.leases().all().empty();
           });
  }

  void CheckMembersHoldSameData() {
    const Machine& first = *Members().front();
    for (const Machine* member : Members()) {
      const store::Store& store = member->replica()->store();
      context_.Require(store.history().revision() == current().history.revision(),
                       "{} has lost the writes after revision {}", member->name(),
                       store.history().revision());
      context_.Require(store.alarms().List().empty(), "an alarm was raised without cause");
      context_.Require(ContentOf(*member) == ContentOf(first), "{} differs from {}", member->name(),
                       first.name());
      current().tokens.CheckSameValidity(*member, first);
    }
  }

  void CountTotals() {
    context_.Count("raft: elections", static_cast<int64_t>(context_.safety().terms_led()));
    context_.Count("raft: configurations committed",
                   std::ssize(context_.safety().configurations()));
    context_.Count("time: simulated seconds", context_.Elapsed() / 1000);
    const machines::World::Traffic& traffic = context_.world.traffic();
    context_.Count("raft: messages", traffic.sent);
    context_.Count("harm: messages cut off", traffic.cut_off);
    context_.Count("harm: messages lost", traffic.lost);
    context_.Count("harm: messages reordered", traffic.reordered);
    for (const auto& machine : context_.world.machines()) {
      const machines::SimDisk::Harm& harm = machine->disk().harm();
      context_.Count("harm: syncs failed", harm.failed_syncs);
      context_.Count("harm: writes to a full disk", harm.refused_writes);
      context_.Count("harm: files with unsynced writes at a power cut", harm.torn_files);
    }
    for (const model::Event& event : platform_.kubernetes().events)
      context_.Count("operator: " + event.reason);
  }

  Context context_;
  const bool disasters_;
  machines::SeededRandom& dice_ = context_.dice;
  Platform platform_{context_};
  Operator leading_{context_, platform_, "operator"};
  Operator standby_{context_, platform_, "second operator"};
  Generations generations_{context_, platform_};
  Administrator administrator_{context_, current().tokens};
  DiskLosses losses_{context_};
  Owner owner_{context_, platform_, generations_, losses_, leading_};
  Faults faults_{{context_, platform_, losses_, generations_, owner_, leading_, standby_}};
  bool faults_active_ = false;
  int events_ = 0;
  std::set<MemberId> installing_;
  std::set<MemberId> in_doubt_;
  std::set<MemberId> stalled_;
  std::set<MemberId> feeding_;
  std::set<MemberId> keeping_;
};

}  // namespace

RunResult Simulate(uint64_t seed) { return Simulation(seed, /*disasters=*/false).Run(); }

RunResult SimulateRecovery(uint64_t seed) { return Simulation(seed, /*disasters=*/true).Run(); }

}  // namespace quorate::simulation
