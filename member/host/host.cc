#include "member/host/host.h"

#include "member/common/base/check.h"
#include "member/common/base/errors.h"
#include "member/common/base/log.h"
#include "member/common/base/version.h"
#include "member/host/describe.h"
#include "member/raft/membership.h"
#include "member/replica/bootstrap_log.h"
#include "member/replica/credentials.h"
#include "member/replica/replica.h"

namespace quorate::host {
namespace {

using admin::v1::InspectResponse;

InspectResponse::State ToWire(Host::State state) {
  constexpr InspectResponse::State kStates[] = {
      InspectResponse::BLANK,   InspectResponse::STARTING, InspectResponse::SERVING,
      InspectResponse::REMOVED, InspectResponse::DAMAGED,  InspectResponse::STARTING,
      InspectResponse::FENCED,  InspectResponse::DIVERGED};
  return kStates[static_cast<int>(state)];
}

struct Restored {
  admin::v1::Origin origin;
  replica::StoredState state;
};

absl::StatusOr<admin::v1::Origin> FillWithCopy(const replica::DataDir& directory,
                                               const api::LogWrite& first,
                                               const Host::Copier& copy) {
  RestoreResult copied;
  QUORATE_RETURN_IF_ERROR(
      directory.Prepare(first, [&](engine::Engine& engine, api::LogWrite& log) -> absl::Status {
        QUORATE_ASSIGN_OR_RETURN(copied, copy(engine, directory.scratch_path()));
        return replica::MakeStateCoverFirstEntry(engine, copied.origin.first_revision(),
                                                 copied.compact_revision, log);
      }));
  return copied.origin;
}

// The engine remembers corruption that any read has found. So the member stops even if the reader,
// such as a backup, only returned the error.
absl::Status CheckUndamaged(const engine::Engine& engine) {
  std::string none;
  absl::Status read = engine.Get("", none);
  return absl::IsDataLoss(read) ? read : absl::OkStatus();
}

// See wal_stamps.h. After a failure, the log only cannot be moved before another start and stop.
void StampLogForMoving(replica::Environment& environment, const std::string& data_dir,
                       Incarnation incarnation) {
  const auto run = static_cast<uint64_t>(environment.clock.Wall().time_since_epoch().count());
  replica::WalStamps::Open({environment.disk, JoinPath(data_dir, replica::kWalFolder)},
                           {environment.disk, data_dir}, {incarnation, /*count=*/1, run})
      .IgnoreError();
}

}  // namespace

Host::Host(replica::Options options, replica::Environment environment)
    : options_(std::move(options)), environment_(std::move(environment)) {}

Host::~Host() = default;

absl::StatusOr<std::unique_ptr<Host>> Host::Open(replica::Options options,
                                                 replica::Environment environment,
                                                 std::function<void()> on_change) {
  std::unique_ptr<Host> host(new Host(std::move(options), std::move(environment)));
  absl::Status opened = host->OpenDirectory();
  if (absl::IsDataLoss(opened)) {
    host->OnFailure(opened);
  } else if (!opened.ok()) {
    return opened;
  }
  host->on_change_ = std::move(on_change);
  return host;
}

absl::Status Host::OpenDirectory() {
  QUORATE_ASSIGN_OR_RETURN(data_dir_, replica::DataDir::Open(options_, environment_));
  const api::Identity& identity = data_dir_->identity();
  // With this flag, the administrator has chosen this side of the fork.
  if (identity.diverged() && options_.force_new_cluster) {
    QUORATE_RETURN_IF_ERROR(data_dir_->SetDiverged(""));
  }
  if (identity.diverged()) {
    SetState(State::kDiverged, identity.dismissal());
  } else if (identity.fenced()) {
    QUORATE_RETURN_IF_ERROR(OpenReplica(std::nullopt));
    replica_->Halt();
    SetState(State::kFenced, identity.dismissal());
  } else if (!identity.dismissal().empty()) {
    SetState(State::kRemoved, identity.dismissal());
  } else if (!data_dir_->blank()) {
    QUORATE_RETURN_IF_ERROR(StartReplica(std::nullopt));
  }
  // The replica has taken no step yet.
  return options_.retired ? Fence(cluster_id(), "it was started with --retired") : absl::OkStatus();
}

absl::Status Host::OpenReplica(std::optional<replica::StoredState> state) {
  QUORATE_CHECK(replica_ == nullptr, "two replicas would write to one data directory: dir={}",
                options_.data_dir);
  replica::Replica::Events events{
      .serving = [this] { SetState(State::kServing); },
      .health_changed = [this] { Notify(); },
      .rejected = [this](const replica::Rejection& rejection) { OnRejected(rejection); },
      .failed = [this](const absl::Status& cause) { OnFailure(cause); }};
  QUORATE_ASSIGN_OR_RETURN(replica_, replica::Replica::Open(options_, environment_, *data_dir_,
                                                            std::move(events), std::move(state)));
  return absl::OkStatus();
}

absl::Status Host::StartReplica(std::optional<replica::StoredState> state) {
  QUORATE_RETURN_IF_ERROR(OpenReplica(std::move(state)));
  LogInfo("starting cluster={:x} member={:x} applied={}", Raw(cluster_id()), Raw(member_id()),
          replica_->store().applied().index());
  SetState(State::kStarting);
  WatchDirectory();
  return absl::OkStatus();
}

void Host::WatchDirectory() {
  environment_.executor.After(options_.election_timeout, [this] {
    if (!running()) return;
    Offload(
        environment_.executor, WorkerQueue::kState,
        [this, own = incarnation()] {
          QUORATE_RETURN_IF_ERROR(CheckUndamaged(replica_->engine()));
          return replica::DataDir::CheckPresent(environment_.disk, options_.data_dir, own);
        },
        [this](const absl::Status& present) {
          if (!present.ok()) return replica_->Fail(present);
          WatchDirectory();
        });
  });
}

std::string Host::ExportHint() const {
  return fmt::format("`quorate snapshot save --data-dir {} FILE` exports it", options_.data_dir);
}

// If the rejection cannot be recorded, the member discovers it again after a restart.
void Host::OnRejected(const replica::Rejection& rejection) {
  if (rejection.kind == replica::Rejection::Kind::kRemoved) {
    const std::string reason = fmt::format("{}; this data directory is left unchanged, and {}",
                                           rejection.reason, ExportHint());
    data_dir_->MarkRemoved(reason).IgnoreError();
    return SetState(State::kRemoved, reason);
  }
  const std::string reason = fmt::format(
      "this member has diverged: {}; keep its data directory, which may hold the only copy of "
      "acknowledged writes; {}",
      rejection.reason, ExportHint());
  if (rejection.kind == replica::Rejection::Kind::kForked)
    data_dir_->SetDiverged(reason).IgnoreError();
  SetState(State::kDiverged, reason);
}

void Host::OnFailure(const absl::Status& cause) {
  if (absl::IsDataLoss(cause)) {
    SetState(State::kDamaged,
             fmt::format("{}; replace this member with a new one, and keep its "
                         "data directory until the cluster has all its members again",
                         Message(cause)));
  } else {
    const char* remedy = Message(cause).ends_with(kMakeRoom) ? "" : "; fix that";
    SetState(State::kFailed,
             fmt::format("{}{}, and start the member again", Message(cause), remedy));
  }
}

void Host::SetState(State state, std::string reason) {
  state_ = state;
  reason_ = std::move(reason);
  Notify();
}

void Host::Notify() {
  if (on_change_) environment_.executor.Defer([this] { on_change_(); });
}

ClusterId Host::cluster_id() const {
  return ClusterId{data_dir_ ? data_dir_->identity().cluster_id() : 0};
}

MemberId Host::member_id() const {
  return MemberId{data_dir_ ? data_dir_->identity().member_id() : 0};
}

Incarnation Host::incarnation() const {
  return Incarnation{data_dir_ ? data_dir_->identity().incarnation() : 0};
}

bool Host::running() const { return state_ == State::kStarting || state_ == State::kServing; }

MemberId Host::leader() const { return running() ? replica_->core().leader() : MemberId{}; }

bool Host::is_learner() const {
  return running() && raft::IsLearner(replica_->store().configuration(), member_id());
}

bool Host::stalled() const { return running() && replica_->health().stalled(); }

bool Host::corrupt() const { return running() && replica_->health().corrupt(); }

api::Caller Host::CallerWithToken(std::string_view token) const {
  if (!options_.token_signer) return replica::CallerWithToken(token);
  const auto claims = options_.token_signer->Verify(token, environment_.clock.Wall());
  // An empty token is one that is never valid.
  if (!claims) return replica::CallerWithToken("");
  api::Caller caller;
  caller.mutable_claims()->set_user(claims->user);
  caller.mutable_claims()->set_auth_revision(claims->auth_revision);
  return caller;
}

InspectResponse Host::Inspect() const {
  InspectResponse view;
  view.set_state(ToWire(state_));
  view.set_reason(reason_);
  view.set_name(options_.name);
  view.set_version(std::string(Version()));
  view.set_cluster_id(Raw(cluster_id()));
  view.set_member_id(Raw(member_id()));
  view.set_incarnation(Raw(incarnation()));
  view.set_leader(Raw(leader()));
  view.set_format(options_.format);
  view.set_quota_bytes(options_.quota_bytes);
  if (data_dir_ && data_dir_->identity().has_origin()) {
    *view.mutable_origin() = data_dir_->identity().origin();
  }
  if (data() != nullptr) DescribeData(*data(), view);
  if (running()) DescribePeers(*replica_, view);
  for (const auto& describe : describers_) describe(view);
  return view;
}

// Returns whether the directory must be initialised. It is false for a repeated call.
absl::StatusOr<bool> Host::CheckCanInitialize(ClusterId cluster, MemberId self,
                                              Incarnation expected) const {
  if (cluster == ClusterId{} || self == MemberId{}) {
    return absl::InvalidArgumentError("neither the cluster id nor the member id may be zero");
  }
  if (!reason_.empty()) return absl::FailedPreconditionError(reason_);
  if (expected != incarnation()) {
    return absl::FailedPreconditionError(
        fmt::format("the call is for incarnation {:x}, but this disk is {:x}", Raw(expected),
                    Raw(incarnation())));
  }
  if (restoring_ == std::pair(cluster, self)) return false;
  if (restoring_)
    return absl::FailedPreconditionError("data is being restored to this disk for another member");
  if (state_ == State::kBlank) {
    // The caller goes on to delete the directory's log and state.
    QUORATE_CHECK(data_dir_->blank(), "overwriting the data of a member: cluster={:x} member={:x}",
                  Raw(cluster_id()), Raw(member_id()));
    return true;
  }
  if (cluster == cluster_id() && self == member_id()) return false;
  return absl::FailedPreconditionError(
      fmt::format("this disk already belongs to member {:x} of cluster {:x}", Raw(member_id()),
                  Raw(cluster_id())));
}

absl::Status Host::PrepareAndStart(ClusterId cluster, MemberId self, const api::LogWrite& first) {
  absl::Status status = data_dir_->Prepare(first);
  if (status.ok()) return CommitAndStart(cluster, self, nullptr, std::nullopt);
  OnFailure(status);
  return status;
}

absl::Status Host::CommitAndStart(ClusterId cluster, MemberId self, const admin::v1::Origin* origin,
                                  std::optional<replica::StoredState> state) {
  absl::Status status = data_dir_->CommitIdentity(cluster, self, origin);
  if (status.ok()) status = StartReplica(std::move(state));
  if (!status.ok()) OnFailure(status);
  return status;
}

absl::Status Host::Bootstrap(ClusterId cluster, MemberId self, std::vector<api::Member> voters) {
  QUORATE_ASSIGN_OR_RETURN(const bool needed, CheckCanInitialize(cluster, self, incarnation()));
  return needed ? PrepareAndStart(cluster, self, replica::FirstEntries(std::move(voters)))
                : absl::OkStatus();
}

absl::Status Host::BootstrapSeed(const admin::v1::FoundRequest& request) {
  const ClusterId cluster{request.cluster_id()};
  const MemberId self{request.member().id()};
  QUORATE_ASSIGN_OR_RETURN(
      const bool needed,
      CheckCanInitialize(cluster, self, Incarnation{request.member().incarnation()}));
  if (!needed) return absl::OkStatus();
  // A blank member has no other work that hashing on the loop could delay.
  const Salt salt{environment_.random.Next(), environment_.random.Next()};
  QUORATE_ASSIGN_OR_RETURN(const api::LogWrite first,
                           replica::FirstEntries(request, options_.bcrypt_cost, salt));
  return PrepareAndStart(cluster, self, first);
}

absl::Status Host::Join(const admin::v1::JoinRequest& request) {
  const ClusterId cluster{request.cluster_id()};
  const MemberId self{request.member_id()};
  QUORATE_ASSIGN_OR_RETURN(const bool needed,
                           CheckCanInitialize(cluster, self, Incarnation{request.incarnation()}));
  api::LogWrite empty;
  empty.mutable_state();
  return needed ? PrepareAndStart(cluster, self, empty) : absl::OkStatus();
}

absl::StatusOr<bool> Host::RestoreSeed(const admin::v1::FoundRequest& request, Copier copy,
                                       Done done) {
  const ClusterId cluster{request.cluster_id()};
  const MemberId self{request.member().id()};
  QUORATE_ASSIGN_OR_RETURN(
      const bool needed,
      CheckCanInitialize(cluster, self, Incarnation{request.member().incarnation()}));
  if (!needed && !restoring_ && !data_dir_->identity().has_origin()) {
    return absl::FailedPreconditionError(
        "this member was already bootstrapped without the old data");
  }
  if (!needed) return false;
  const Salt salt{environment_.random.Next(), environment_.random.Next()};
  QUORATE_ASSIGN_OR_RETURN(api::LogWrite first,
                           replica::FirstEntries(request, options_.bcrypt_cost, salt,
                                                 /*over_old_data=*/true));
  restoring_ = {cluster, self};
  Offload(
      environment_.executor, WorkerQueue::kArchiving,
      [this, first = std::move(first), copy = std::move(copy)]() -> absl::StatusOr<Restored> {
        QUORATE_ASSIGN_OR_RETURN(auto origin, FillWithCopy(*data_dir_, first, copy));
        // This reads all the data, for which the loop and its liveness probe cannot wait.
        QUORATE_ASSIGN_OR_RETURN(auto state,
                                 replica::StoredState::Open(options_, environment_, *data_dir_));
        return Restored{std::move(origin), std::move(state)};
      },
      [this, cluster, self, done = std::move(done)](absl::StatusOr<Restored> restored) mutable {
        restoring_.reset();
        if (!restored.ok()) return done(restored.status());
        // It may have been fenced meanwhile.
        done(reason_.empty()
                 ? CommitAndStart(cluster, self, &restored->origin, std::move(restored->state))
                 : absl::CancelledError(reason_));
      });
  return true;
}

absl::Status Host::Fence(ClusterId cluster, std::string reason) {
  if (cluster_id() != ClusterId{} && cluster_id() != cluster) {
    return absl::FailedPreconditionError(
        fmt::format("the call is for cluster {:x}, but this member is in {:x}", Raw(cluster),
                    Raw(cluster_id())));
  }
  if (state_ == State::kFailed) return absl::UnavailableError(reason_);
  if (running() || state_ == State::kBlank) {
    if (running()) replica_->Halt();
    SetState(running() ? State::kFenced : State::kRemoved,
             reason.empty() ? "it was fenced" : "it was fenced: " + reason);
  }
  if (!data_dir_ || !data_dir_->identity().dismissal().empty()) return absl::OkStatus();
  if (state_ == State::kDiverged) return data_dir_->SetDiverged(reason_);
  if (state_ == State::kDamaged) {
    // The damage may be temporary, as when a volume is missing. Until then this write may fail.
    data_dir_->MarkRemoved("it was fenced", /*fenced=*/true).IgnoreError();
    return absl::OkStatus();
  }
  return data_dir_->MarkRemoved(reason_, state_ == State::kFenced);
}

const replica::Replica* Host::data() const {
  return running() || state_ == State::kFenced ? replica_.get() : nullptr;
}

absl::StatusOr<replica::Replica*> Host::replica() const {
  if (running()) return replica_.get();
  if (state_ == State::kBlank)
    return absl::UnavailableError("this member has not joined a cluster yet");
  return errors::Stopped();
}

void Host::CheckQuorum(Done done) {
  if (!running()) return done(replica().status());
  replica_->ReadIndex(std::move(done));
}

void Host::Receive(MemberId from, Incarnation incarnation, api::PeerMessage&& message) {
  if (running()) replica_->Receive(from, incarnation, std::move(message));
}

void Host::OnConnected(MemberId peer) {
  if (running()) replica_->OnConnected(peer);
}

void Host::OnDisconnected(MemberId peer) {
  if (running()) replica_->OnDisconnected(peer);
}

void Host::Stop(Task done) {
  if (!running()) return done();
  replica_->Stop([this, done = std::move(done)]() mutable {
    if (options_.wal_dir.empty()) StampLogForMoving(environment_, options_.data_dir, incarnation());
    done();
  });
}

}  // namespace quorate::host
