// The main loop of a Replica: its step, its timers, and applying committed entries.
#include <optional>
#include <utility>
#include <vector>

#include "member/common/base/check.h"
#include "member/common/base/log.h"
#include "member/replica/replica.h"

namespace quorate::replica {

namespace {

// After applying this much, let the event loop handle its sockets.
constexpr uint64_t kMaxApplyBytes = 1 << 20;
constexpr Duration kMaxApplyTime = std::chrono::milliseconds(25);
constexpr Duration kSlowApply = std::chrono::milliseconds(100);
constexpr Duration kApplyPoll = std::chrono::milliseconds(2);

std::optional<Instant> Earliest(std::optional<Instant> one, std::optional<Instant> other) {
  return !other || (one && one < other) ? one : other;
}

}  // namespace

raft::Time Replica::ReadTime(const Clock& clock) {
  return {clock.Now(), UnixMilliseconds(clock.Wall())};
}

// Every input starts here. It schedules a step, and returns false if the replica has halted.
bool Replica::BeginInput() {
  if (context_.halted) return false;
  // Input that arrives together shares one reading of the clock.
  if (!step_due_) ReadClock();
  Wake();
  return true;
}

void Replica::ReadClock() {
  const raft::Time time = ReadTime(context_.environment.clock);
  context_.now = time.now;
  context_.core.SetTime(time);
}

void Replica::Wake() {
  if (std::exchange(step_due_, true)) return;
  environment().executor.Defer([this] { Step(); });
}

// The timer only marks the tick as due, and the step runs it. So after a pause of the process, the
// queued heartbeats are read before any timeout fires.
void Replica::ScheduleTick() {
  const Instant late = environment().clock.Now() + 2 * options().heartbeat_interval;
  environment().executor.After(options().tick_interval(), [this, late] {
    if (!BeginInput()) return;
    if (core().leader() == id() && environment().clock.Now() > late) ++stats().late_heartbeats;
    tick_due_ = true;
    ScheduleTick();
  });
}

// The order matters. Each comment says what would go wrong if its part were moved.
void Replica::Step() {
  step_due_ = false;
  if (context_.halted) return;
  ReadClock();

  // 1. Timers. They come first, so that the heartbeats, votes and proposals that they produce are
  // written and sent in this step. Otherwise those could wait for a whole tick.
  if (std::exchange(tick_due_, false)) Tick();

  // 2. Requests go to Raft. The disk's limits are updated before anything is appended, or writes
  // could use up the reserve of a disk that has just filled. Both flushes come before part 3, so
  // that all requests that arrived together share one WAL write and one message to each peer.
  disk_space_monitor_.Advance();
  proposals_.Flush();
  read_index_queue_.Flush();

  // 3. Write and send. The write only starts here, so the disk and the network work in parallel.
  // That is safe because the core holds back each message that depends on an unsynced write. The
  // throttle looks at whether Save took the new entries, so it comes directly after Save.
  wal_writer_.Save();
  throttle_.OnSave();
  SendOutput();
  log_feeder_.Advance();

  // 4. Apply. This can take long, so it comes after sending. Otherwise replication and heartbeats
  // would wait for it.
  if (CanApply()) {
    // Followers that learn of the commit now apply a slow entry at the same time as this member.
    environment().transport.SendNow();
    context_.waits.Switch(&RequestPhases::apply, context_.now);
    if (const absl::Status applied = ApplyCommitted(); !applied.ok()) return Fail(applied);
    if (CanApply() || core().backlogged()) Wake();
    const Instant end = environment().clock.Now();
    NoteWait(end);
    // Before the next tick, which would take the peers' silence during that time for a failure.
    if (const Duration took = end - context_.now; took > kSlowApply) {
      ReadClock();
      context_.core.ExtendElectionTimeout(took);
    }
  } else {
    NoteWait(context_.now);
  }

  // 5. The corruption check needs the digests and alarms from part 4. Part 8 needs its result.
  corruption_checker_.Advance();
  if (corruption_checker_.verified()) health_.OnDigestVerified();

  // 6. Requests that wait. Reads need the ReadIndex from part 3 and the applied index from part 4,
  // and would wait for another step if they came earlier. The admission queue goes first, or the
  // expensive reads that are released here could overtake requests that have waited longer.
  admission_queue_.Advance();
  read_index_queue_.Release();
  // A read that found corrupted data has halted the replica. Part 7 would connect the peers again.
  if (context_.halted) return;

  // 7. Membership. A change needs the ReadIndex from part 6 before it is appended, and part 4
  // before it is reported. Its response must be sent before the peer tracker sends the removal
  // notice, and before this member halts. Otherwise a member that removes itself would report a
  // failure.
  conf_changes_.Advance();
  peer_tracker_.Update();
  LogLeader();
  FinishWaits();
  if (const std::optional<Rejection> rejection = peer_tracker_.OwnRejection())
    return HaltAsRejected(*rejection);

  // 8. Start to serve. This is last, so that a member that the cluster has rejected never starts.
  // A member that a CORRUPT alarm names does start, but serves only its status and the alarms.
  attribute_publisher_.Advance(corruption_checker_.verified() || health_.corrupt());
}

void Replica::Tick() {
  health_.Tick(Earliest(wal_writer_.waiting_since(), apply_blocked_since_));
  context_.core.Tick();
  proposals_.Expire();
  read_index_queue_.Expire();
  conf_changes_.handler().PromoteJoiningVoters();
  peer_tracker_.Tick();
  token_uses_.Tick();
  token_expirer_.Tick();
  lessor_.Tick();
  lease_forwarder_.Tick();
  format_upgrader_.Advance();
  auto_compactor_.Tick();
  image_keeper_.Tick();
  auditor_.Tick();
  reclaimer_.Tick();
  quota_enforcer_.Tick();
  snapshot_sender_.Tick();
  // A member with a stalled disk lets the leader's snapshot transfer time out.
  if (!health_.stalled()) snapshot_receiver_.Tick();
  log_retention_.Tick(snapshot_sender_.Oldest());
  throttle_.Tick(snapshot_sender_.Oldest().has_value(), log_retention_.backlog());
  wal_writer_.TrimMemory(log_retention_.in_memory());
  wal_writer_.TrimDisk(log_retention_);
  wal_writer_.Tick();
  stats().KeepPeers(core().log().configuration());
}

void Replica::SendOutput() {
  context_.core.SetApplied(context_.applied(), attribute_publisher_.serving());
  raft::Output output = context_.core.TakeOutput();
  api::PeerMessage message;
  message.set_epoch(peer_tracker_.Epoch());
  for (raft::Envelope& envelope : output.messages) {
    // Other members rely on the term, the vote and the entries that this member reports.
    const LogIndex acknowledged{envelope.message.append_reply().stored()};
    QUORATE_CHECK(core().term_saved(), "sending before the term and vote are synced: term={}",
                  Raw(core().term()));
    QUORATE_CHECK(acknowledged <= core().log().durable(),
                  "acknowledging entries that are not synced: acknowledged={} durable={}",
                  Raw(acknowledged), Raw(core().log().durable()));
    *message.mutable_raft() = std::move(envelope.message);
    context_.Send(envelope.to, message);
  }
  for (const raft::ConfirmedRead& read : output.reads) read_index_queue_.OnConfirmed(read);
}

bool Replica::SweepsHistory() const { return store().sweeping() && store().history().sweeping(); }

// A sweep that rests needs no timer: the next input or tick continues it.
SweepPace::Turn Replica::NextTurn() const {
  const bool entries_wait = context_.applied() < core().log().committed();
  if (!SweepsHistory()) return {.apply = entries_wait, .sweep = entries_wait || store().sweeping()};
  const int64_t quota = QuotaBytes();
  const bool urgent =
      space().tight || (quota >= 0 && std::cmp_greater(store().bytes(), quota - quota / 4)) ||
      (entries_wait && store().NeedsSweepFirst(core().log().At(context_.applied() + 1)));
  return sweep_pace_.Next(context_.now, entries_wait, urgent);
}

bool Replica::CanApply() {
  const SweepPace::Turn turn = NextTurn();
  const bool due = !store().frozen() && (turn.apply || turn.sweep);
  if (!due || engine().CanWrite()) {
    apply_blocked_since_.reset();
    return due && core().term_saved();
  }
  if (!apply_blocked_since_) apply_blocked_since_ = context_.now;
  // A flush usually ends soon, so poll at first. Later, checking on each tick is enough.
  if (context_.now < *apply_blocked_since_ + kSlowApply && !std::exchange(apply_poll_due_, true)) {
    environment().executor.After(kApplyPoll, [this] {
      apply_poll_due_ = false;
      BeginInput();
    });
  }
  return false;
}

void Replica::NoteWait(Instant now) {
  const raft::Log& log = core().log();
  const bool committed = context_.applied() < log.committed();
  const bool syncing = log.durable() <= log.committed() && log.committed() < log.last().index;
  WaitClock::Phase phase = committed ? &RequestPhases::apply : &RequestPhases::quorum;
  if (committed ? apply_blocked_since_.has_value() : syncing) phase = &RequestPhases::disk;
  context_.waits.Switch(phase, now);
}

absl::Status Replica::ApplyCommitted() {
  store::Store& store = *context_.store;
  const raft::Log& log = core().log();
  const Instant start = environment().clock.Now();
  Instant now = start;
  const store::Revision compacted = store.history().compacted();
  std::vector<store::CommandResult> results;
  const auto awaited = [this](const api::Command& command) { return proposals_.Awaits(command); };
  Term term{};
  const SweepPace::Turn turn = NextTurn();
  const bool was_sweeping = SweepsHistory();
  for (uint64_t bytes = 0;
       turn.apply && context_.applied() < log.committed() && bytes < kMaxApplyBytes;) {
    const api::Entry& entry = log.At(context_.applied() + 1);
    if (store.NeedsSweepFirst(entry)) break;
    QUORATE_ASSIGN_OR_RETURN(std::optional<store::CommandResult> result,
                             store.Apply(entry, awaited, environment().witness));
    if (result) results.push_back(*std::move(result));
    bytes += raft::EntryBytes(entry);
    term = Term{entry.term()};
    const Instant before = std::exchange(now, environment().clock.Now());
    if (entry.has_command()) stats().applies.Add(store.last_operation(), now - before);
    if (now - start > kMaxApplyTime) break;
  }
  // Store::Apply has checked that the indexes are consecutive.
  QUORATE_CHECK(context_.applied() <= log.committed(),
                "applied past the commit index: applied={} committed={}", Raw(context_.applied()),
                Raw(log.committed()));
  const bool new_compaction = store.history().compacted() != compacted;
  if (new_compaction || !was_sweeping) sweep_pace_.SetBehind(was_sweeping);
  QUORATE_ASSIGN_OR_RETURN(now, CommitStore(now, new_compaction, turn.sweep));
  sweep_pace_.OnTurn(turn, start, now);
  OnApplied(now - start);
  for (store::CommandResult& result : results) proposals_.OnResult(std::move(result), now);
  proposals_.OnApplied(term);
  return absl::OkStatus();
}

absl::StatusOr<Instant> Replica::CommitStore(Instant now, bool compacted, bool sweep) {
  const store::History& history = store().history();
  const bool sweeping = sweep && history.sweeping();
  const bool pruning = sweep && history.pruning();
  QUORATE_RETURN_IF_ERROR(context_.store->Commit(sweep));
  const Instant end = environment().clock.Now();

  CompactionStats& compactions = stats().compactions;
  if (sweeping) compactions.pause_ms.AddMilliseconds(end - now);
  if (pruning) compactions.index_pause_ms.AddMilliseconds(end - now);
  if (compacted && !compactions.began) compactions.began = now;
  if (compactions.began && !history.sweeping()) {
    compactions.total_ms.AddMilliseconds(end - *std::exchange(compactions.began, std::nullopt));
    compactions.ended = environment().clock.Wall();
  }
  return end;
}

void Replica::OnApplied(Duration took) {
  stats().state_commits.AddSeconds(took);
  if (took > kSlowApply) ++stats().slow_applies;
  stats().Add(store().applied_batch(), /*leading=*/core().leader() == id());
  health_.ReadAlarms();
  disk_space_monitor_.OnApplied();
  lessor_.OnApplied();
  format_upgrader_.Advance();
  corruption_checker_.OnApplied();
  for (Observer* observer : observers_) observer->OnApplied();
}

void Replica::OnSnapshot() {
  health_.ReadAlarms();
  corruption_checker_.OnSnapshot();
  image_keeper_.OnNewStore();
  auditor_.OnNewStore();
  context_.revocable_views.MarkOutdated();
  for (Observer* observer : observers_) observer->OnSnapshot();
  proposals_.OnSnapshot(Term{store().applied().term()});
}

void Replica::LogLeader() {
  if (std::exchange(logged_leader_, core().leader()) == core().leader()) return;
  if (context_.has_leader()) {
    ++stats().leader_changes;
    LogInfo("there is a new leader leader={:x} term={} name={}", Raw(core().leader()),
            Raw(core().term()), context_.NameOf(core().leader()));
  } else {
    LogInfo("there is no leader term={}", Raw(core().term()));
  }
}

}  // namespace quorate::replica
