#include "member/replica/replica.h"

#include <algorithm>

#include "member/common/base/errors.h"
#include "member/common/base/log.h"
#include "member/raft/membership.h"
#include "member/replica/log_recovery.h"

namespace quorate::replica {
namespace {

constexpr int kMaxOffloaded = 4096;
// Each maintenance task reads the complete state, and keeps its own view of the state open.
constexpr int kMaxOffloadedMaintenance = 16;

}  // namespace

absl::StatusOr<std::unique_ptr<Replica>> Replica::Open(const Options& options,
                                                       Environment& environment,
                                                       const DataDir& directory, Events events,
                                                       std::optional<StoredState> opened) {
  wal::WalContents contents;
  QUORATE_ASSIGN_OR_RETURN(
      auto wal, wal::Wal::Open(environment.log_disk(), directory.wal_options(), contents));
  if (!opened) {
    QUORATE_ASSIGN_OR_RETURN(opened, StoredState::Open(options, environment, directory));
  }
  auto& [engine, store] = *opened;
  const api::HardState state = contents.state;
  const MemberId self{directory.identity().member_id()};
  QUORATE_ASSIGN_OR_RETURN(raft::Log log, RecoverLog(std::move(contents), *store));
  WarnOfDoubt(self, log);
  if (options.force_new_cluster) {
    QUORATE_RETURN_IF_ERROR(
        ForceNewCluster(self, Term{state.term()}, environment.random.Next(), log));
  }
  std::unique_ptr<Replica> replica(new Replica(options, environment, directory, std::move(engine),
                                               std::move(store), std::move(wal), state,
                                               std::move(log), std::move(events)));
  // So that the first status of this member shows every entry that it knows to be committed.
  while (replica->context_.applied() < replica->core().log().committed()) {
    QUORATE_RETURN_IF_ERROR(replica->ApplyCommitted());
  }
  // Repeating the log is not new work, and would show as a burst of requests.
  replica->stats() = {};
  replica->health_.ReadAlarms();
  replica->tick_due_ = true;
  replica->BeginInput();
  replica->ScheduleTick();
  return replica;
}

Replica::Replica(const Options& options, Environment& environment, const DataDir& directory,
                 std::unique_ptr<engine::Engine> engine, std::unique_ptr<store::Store> store,
                 std::unique_ptr<wal::Wal> wal, const api::HardState& state, raft::Log log,
                 Events events)
    : context_{.options = options,
               .environment = environment,
               .self = MemberId{directory.identity().member_id()},
               .engine = std::move(engine),
               .core = raft::Core({.self = MemberId{directory.identity().member_id()},
                                   .heartbeat_interval = options.heartbeat_interval,
                                   .election_timeout = options.election_timeout,
                                   .max_learners = options.max_learners,
                                   .max_follower_log_bytes = 4 * options.log_tail_bytes},
                                  state, std::move(log), environment.random,
                                  ReadTime(environment.clock)),
               .store = std::move(store),
               .wake = [this] { Wake(); },
               .fail = [this](const absl::Status& cause) { Fail(cause); }},
      incarnation_(Incarnation{directory.identity().incarnation()}),
      events_(std::move(events)),
      health_(context_, [this] { OnHealthChanged(); }),
      wal_writer_(context_, health_, std::move(wal), directory.wal_stamps()),
      log_retention_(context_, wal_writer_.wal()),
      log_feeder_(context_, wal_writer_.wal()),
      throttle_(context_),
      proposals_(context_, throttle_),
      read_index_queue_(context_),
      admission_queue_(context_),
      conf_changes_(context_, read_index_queue_),
      peer_tracker_(context_, incarnation_),
      attribute_publisher_(*this, incarnation_,
                           [this] {
                             Wake();
                             events_.serving();
                           }),
      token_uses_(context_, proposals_),
      token_expirer_(context_, proposals_),
      lessor_(context_, proposals_, read_index_queue_),
      lease_forwarder_(context_, lessor_),
      format_upgrader_(context_, proposals_),
      auto_compactor_(context_, proposals_),
      reclaimer_(context_),
      quota_enforcer_(context_, proposals_),
      disk_space_monitor_(context_, proposals_, reclaimer_),
      corruption_checker_(context_, proposals_, health_),
      image_keeper_(context_),
      auditor_(context_),
      snapshot_sender_(context_),
      snapshot_receiver_(context_, [this] { OnSnapshot(); }) {}

void Replica::Propose(api::Command command, Reply<api::Result> reply) {
  if (stopping_ || !BeginInput()) return reply(errors::Stopped());
  proposals_.Add(std::move(command), std::move(reply));
}

void Replica::ReadIndex(Done done) {
  if (!BeginInput()) return done(errors::Stopped());
  read_index_queue_.Add(std::move(done));
}

void Replica::ChangeMembership(api::Caller caller, api::MembershipChange change,
                               Reply<api::ChangeOutcome> reply) {
  if (!BeginInput()) return reply(errors::Stopped());
  if (store().auth().Identify(caller).ok()) OnTokenUse(caller);
  conf_changes_.Add(std::move(caller), std::move(change), std::move(reply));
}

void Replica::MoveLeader(MemberId target, Done done) {
  if (!BeginInput()) return done(errors::Stopped());
  raft::Leadership* leadership = context_.core.leadership();
  if (leadership == nullptr) return done(errors::NotLeader());
  if (!raft::IsVoter(core().log().configuration(), target)) return done(errors::BadTransferee());
  if (target != id()) leadership->TransferLeadership(target);
  WaitUntil([this, target] { return core().leader() == target; }, 2 * options().election_timeout,
            [done = std::move(done)](const absl::Status& status) mutable {
              done(status == errors::TimedOut() ? errors::TransferTimedOut() : status);
            });
}

void Replica::AwaitSweep(Done done) {
  if (!BeginInput()) return done(errors::Stopped());
  WaitUntil([this] { return !store().history().sweeping(); }, std::chrono::hours(1),
            std::move(done));
}

void Replica::Reclaim(Done done) {
  if (!BeginInput()) return done(errors::Stopped());
  reclaimer_.Reclaim(std::move(done));
}

void Replica::QueryLease(int64_t lease, bool renew, Reply<api::PeerMessage::LeaseAnswer> reply) {
  if (!BeginInput()) return reply(errors::Stopped());
  lease_forwarder_.Add(lease, renew, std::move(reply));
}

void Replica::OffloadOrRefuse(WorkerQueue queue, absl::AnyInvocable<absl::Status()> work,
                              Done done) {
  int& waiting = offloaded_[static_cast<int>(queue)];
  const int limit = queue == WorkerQueue::kMaintenance ? kMaxOffloadedMaintenance : kMaxOffloaded;
  if (waiting >= limit) return done(errors::TooManyRequests());
  ++waiting;
  quorate::Offload(environment().executor, queue, std::move(work),
                   [&waiting, done = std::move(done)](absl::Status status) mutable {
                     --waiting;
                     done(std::move(status));
                   });
}

void Replica::Receive(MemberId from, Incarnation incarnation, api::PeerMessage&& message) {
  using Message = api::PeerMessage;
  if (!BeginInput()) return;
  // A stalled member could store nothing. But a leader needs replies for its leadership transfer.
  if (health_.stalled() && core().leadership() == nullptr) return;
  // A leader that removes itself sends this reply last, perhaps after we have applied its removal.
  if (message.has_change_reply()) return conf_changes_.Receive(message.change_reply());
  if (!peer_tracker_.Admit(from, incarnation, message)) return;
  switch (message.body_case()) {
    case Message::kRaft:
      return context_.core.Receive(from, std::move(*message.mutable_raft()));
    case Message::kProposals:
      return proposals_.Receive(*message.mutable_proposals());
    case Message::kChangeRequest:
      return conf_changes_.handler().Receive(from, message.change_request());
    case Message::kSnapshotChunk:
      return snapshot_receiver_.Receive(from, std::move(*message.mutable_snapshot_chunk()));
    case Message::kLeaseQuestion:
      return lessor_.Query(from, message.lease_question(),
                           [this, from](Message::LeaseAnswer response) {
                             Message reply;
                             *reply.mutable_lease_answer() = std::move(response);
                             context_.Send(from, reply);
                           });
    case Message::kLeaseAnswer:
      return lease_forwarder_.Receive(message.lease_answer());
    case Message::kDigest:
      return corruption_checker_.Receive(from, message.digest());
    case Message::kSnapshotAck:
      return snapshot_sender_.Receive(from, message.snapshot_ack());
    default:
      return;
  }
}

void Replica::OnConnected(MemberId peer) {
  if (!BeginInput()) return;
  peer_tracker_.Probe(peer);
  context_.core.OnConnected(peer);
}

void Replica::OnDisconnected(MemberId peer) {
  if (!BeginInput()) return;
  context_.core.OnDisconnected(peer);
  snapshot_sender_.Abandon(peer);
}

void Replica::WaitUntil(std::function<bool()> until, Duration timeout, Done done) {
  waits_.push_back({std::move(until), context_.now + timeout, std::move(done)});
}

void Replica::FinishWaits() {
  for (Wait& wait : std::exchange(waits_, {})) {
    if (context_.halted) {
      wait.done(errors::Stopped());
    } else if (wait.until()) {
      wait.done(absl::OkStatus());
    } else if (context_.now >= wait.deadline) {
      wait.done(errors::TimedOut());
    } else {
      waits_.push_back(std::move(wait));
    }
  }
}

void Replica::Stop(Task done) {
  if (stopping_ || !BeginInput()) return done();
  stopping_ = true;
  raft::Leadership* leadership = context_.core.leadership();
  const MemberId transferee = leadership != nullptr ? leadership->BestTransferee().id : MemberId{};
  const bool transfer = transferee != MemberId{};
  if (transfer) leadership->TransferLeadership(transferee);
  const auto quiet = [this, transfer] {
    return proposals_.empty() && (!transfer || (context_.has_leader() && core().leader() != id()));
  };
  WaitUntil(quiet, options().election_timeout, [this, done = std::move(done)](auto) mutable {
    Halt();
    // The flush only saves the next start from replaying the log, so a failure loses nothing.
    environment().executor.Offload(
        WorkerQueue::kState, [this] { context_.engine->Flush().IgnoreError(); }, std::move(done));
  });
}

void Replica::Fail(const absl::Status& cause) {
  if (context_.halted) return;
  Halt();
  events_.failed(cause);
}

void Replica::OnHealthChanged() {
  if (health_.stalled()) {
    proposals_.FailAll(errors::TimedOut());
    read_index_queue_.FailAll(errors::TryElsewhere());
    lease_forwarder_.FailAll(errors::TryElsewhere());
  }
  events_.health_changed();
}

void Replica::HaltAsRejected(const Rejection& rejection) {
  if (context_.halted) return;
  Halt();
  events_.rejected(rejection);
}

void Replica::Halt() {
  if (std::exchange(context_.halted, true)) return;
  proposals_.FailAll(errors::Stopped());
  read_index_queue_.FailAll(errors::Stopped());
  admission_queue_.FailAll(errors::Stopped());
  conf_changes_.FailAll(errors::Stopped());
  lease_forwarder_.FailAll(errors::Stopped());
  reclaimer_.FailAll(errors::Stopped());
  if (environment().reserve != nullptr) environment().reserve->StopWaiting();
  FinishWaits();
  for (Observer* observer : observers_) observer->OnHalt();
  environment().transport.SetPeers({});
}

}  // namespace quorate::replica
