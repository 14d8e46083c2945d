#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>

#include "member/replica/admission_queue.h"
#include "member/replica/auditor.h"
#include "member/replica/context.h"
#include "member/replica/corruption_checker.h"
#include "member/replica/data_dir.h"
#include "member/replica/health_monitor.h"
#include "member/replica/image_keeper.h"
#include "member/replica/leader/auto_compactor.h"
#include "member/replica/leader/format_upgrader.h"
#include "member/replica/leader/lessor.h"
#include "member/replica/leader/log_feeder.h"
#include "member/replica/leader/token_expirer.h"
#include "member/replica/lease_forwarder.h"
#include "member/replica/membership/attribute_publisher.h"
#include "member/replica/membership/conf_change_forwarder.h"
#include "member/replica/membership/peer_tracker.h"
#include "member/replica/proposals.h"
#include "member/replica/read_index_queue.h"
#include "member/replica/snapshot/receiver.h"
#include "member/replica/snapshot/sender.h"
#include "member/replica/space/disk_space_monitor.h"
#include "member/replica/space/quota_enforcer.h"
#include "member/replica/space/reclaimer.h"
#include "member/replica/space/sweep_pace.h"
#include "member/replica/stored_state.h"
#include "member/replica/token_use_reporter.h"
#include "member/replica/wal_writer.h"

namespace quorate::replica {

// One member's copy of the cluster's state. It drives the Raft core, the WAL and the store, and has
// no sockets. Use it from the event loop, and destroy it after the loop has ended.
//
// Input only changes memory and schedules a step (step.cc). The step runs after all the input that
// was ready, so requests that arrive together share one WAL write, one ReadIndex round and one
// message to each peer. Clients' requests come through member/requests, which authorises them.
class Replica {
 public:
  // `rejected` and `failed` are called after the replica has halted.
  struct Events {
    // The member has caught up with a leader, and has published its incarnation and URLs.
    std::function<void()> serving;
    // The member has become stalled or corrupt, or has recovered.
    std::function<void()> health_changed;
    std::function<void(const Rejection&)> rejected;
    std::function<void(const absl::Status& cause)> failed;
  };

  // Is told of changes to the store. Its callbacks may make requests, but must not add or remove
  // observers.
  class Observer {
   public:
    virtual ~Observer() = default;
    // A batch was applied, and store().applied_batch() has its changes. There may be none.
    virtual void OnApplied() = 0;
    // store() is a new object, at a later revision. OnApplied is not called for the skipped events.
    virtual void OnSnapshot() = 0;
    virtual void OnHalt() = 0;
  };

  // Recovers the log, and the state unless that is `opened` already. Damage is DataLoss. The
  // references must outlive the replica.
  static absl::StatusOr<std::unique_ptr<Replica>> Open(const Options& options,
                                                       Environment& environment,
                                                       const DataDir& directory, Events events,
                                                       std::optional<StoredState> opened);

  const Options& options() const { return context_.options; }
  Environment& environment() const { return context_.environment; }
  MemberId id() const { return context_.self; }
  const raft::Core& core() const { return context_.core; }
  const store::Store& store() const { return *context_.store; }
  const engine::Engine& engine() const { return *context_.engine; }

  // The size of the state without compression, with the garbage that is not yet freed. So it can be
  // compared with the quota. It is never less than store().bytes().
  uint64_t SizeBytes() const { return std::max(engine().SizeBytes(), store().bytes()); }
  const HealthMonitor& health() const { return health_; }
  // The quota that applies to this member's writes. Negative: no quota.
  int64_t QuotaBytes() const { return quota_enforcer_.EffectiveBytes(); }
  const DiskSpace& space() const { return context_.space; }
  // Like store().View(), for a reader that may be slow. Reads fail with Unavailable once the disk
  // needs the space of deleted data that only this view still uses.
  std::shared_ptr<const engine::Reader> RevocableView() {
    return context_.revocable_views.Add(store().View());
  }
  QuotaEnforcer& quota_enforcer() { return quota_enforcer_; }
  const Stats& stats() const { return context_.stats; }
  Stats& stats() { return context_.stats; }
  const WaitClock& waits() const { return context_.waits; }

  void AddObserver(Observer* observer) { observers_.push_back(observer); }
  void RemoveObserver(Observer* observer) { std::erase(observers_, observer); }

  // Replies once the command is committed and applied here. After Unavailable, the command may
  // still take effect. After any other error, it has not taken effect and never will.
  void Propose(api::Command command, Reply<api::Result> reply);
  // Succeeds once the store shows every write that was acknowledged before this call.
  void ReadIndex(Done done);
  // The leader authorises the caller. Unavailable means that the outcome is unknown.
  void ChangeMembership(api::Caller caller, api::MembershipChange change,
                        Reply<api::ChangeOutcome> reply);
  // Fails unless this member is the leader. Succeeds once `target` is the leader.
  void MoveLeader(MemberId target, Done done);
  // Succeeds once this member has deleted the compacted history.
  void AwaitSweep(Done done);
  // Succeeds once the disk space of the deleted history is free. Requests are served meanwhile.
  void Reclaim(Done done);
  // Asks the leader how long a lease has left, after renewing it if `renew` is set.
  void QueryLease(int64_t lease, bool renew, Reply<api::PeerMessage::LeaseAnswer> reply);

  void OnTokenUse(const api::Caller& caller) { token_uses_.OnUse(caller); }
  AdmissionQueue& admission_queue() { return admission_queue_; }
  // Like quorate::Offload, for work that clients ask for. If too much such work already waits in
  // `queue`, it calls `done` at once with `too many requests`. `done` is called even after a halt.
  void OffloadOrRefuse(WorkerQueue queue, absl::AnyInvocable<absl::Status()> work, Done done);

  void Receive(MemberId from, Incarnation incarnation, api::PeerMessage&& message);
  void OnConnected(MemberId peer);
  void OnDisconnected(MemberId peer);

  // Rejects new writes, transfers leadership, lets pending writes finish, and halts.
  void Stop(Task done);
  // Halts because the storage has failed.
  void Fail(const absl::Status& cause);
  // Fails all waiting requests, and ignores all later input. The store and the log stay readable.
  void Halt();

 private:
  struct Wait {
    std::function<bool()> until;
    Instant deadline;
    Done done;
  };

  Replica(const Options& options, Environment& environment, const DataDir& directory,
          std::unique_ptr<engine::Engine> engine, std::unique_ptr<store::Store> store,
          std::unique_ptr<wal::Wal> wal, const api::HardState& state, raft::Log log, Events events);

  static raft::Time ReadTime(const Clock& clock);
  bool BeginInput();
  void ReadClock();
  void Wake();
  void Step();
  void ScheduleTick();
  void Tick();
  void SendOutput();
  bool SweepsHistory() const;
  SweepPace::Turn NextTurn() const;
  bool CanApply();
  void NoteWait(Instant now);
  absl::Status ApplyCommitted();
  // Commits the store, and returns the time after that.
  absl::StatusOr<Instant> CommitStore(Instant now, bool compacted, bool sweep);
  void OnApplied(Duration took);
  void OnSnapshot();
  void LogLeader();
  void WaitUntil(std::function<bool()> until, Duration timeout, Done done);
  void FinishWaits();
  void OnHealthChanged();
  void HaltAsRejected(const Rejection& rejection);

  Context context_;
  const Incarnation incarnation_;
  const Events events_;
  HealthMonitor health_;
  WalWriter wal_writer_;
  LogRetention log_retention_;
  LogFeeder log_feeder_;
  WriteThrottle throttle_;
  Proposals proposals_;
  ReadIndexQueue read_index_queue_;
  AdmissionQueue admission_queue_;
  ConfChangeForwarder conf_changes_;
  PeerTracker peer_tracker_;
  AttributePublisher attribute_publisher_;
  TokenUseReporter token_uses_;
  TokenExpirer token_expirer_;
  Lessor lessor_;
  LeaseForwarder lease_forwarder_;
  FormatUpgrader format_upgrader_;
  AutoCompactor auto_compactor_;
  Reclaimer reclaimer_;
  SweepPace sweep_pace_;
  QuotaEnforcer quota_enforcer_;
  DiskSpaceMonitor disk_space_monitor_;
  CorruptionChecker corruption_checker_;
  ImageKeeper image_keeper_;
  Auditor auditor_;
  SnapshotSender snapshot_sender_;
  SnapshotReceiver snapshot_receiver_;
  std::vector<Observer*> observers_;
  std::list<Wait> waits_;
  int offloaded_[kWorkerQueueCount] = {};

  // Since when committed entries have waited for the engine's disk to catch up.
  std::optional<Instant> apply_blocked_since_;
  bool apply_poll_due_ = false;
  bool step_due_ = false;
  bool tick_due_ = false;
  bool stopping_ = false;
  MemberId logged_leader_{};
};

}  // namespace quorate::replica
