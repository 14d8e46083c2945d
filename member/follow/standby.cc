#include "member/follow/standby.h"

#include <algorithm>

#include "member/follow/forwarder.h"
#include "member/follow/leader/duties.h"
#include "member/follow/stragglers.h"

namespace quorate::follow {
namespace {

constexpr Duration kStandbyTick = std::chrono::milliseconds(100);
constexpr uint64_t kTicksToForgetLeases = 50;

}  // namespace

// The parts that need a replica.
class Standby::Running final : private replica::Replica::Observer {
 public:
  Running(replica::Replica& replica, ClusterId cluster, const Connectors& connectors,
          Duration quiet_time)
      : context_(replica, cluster, connectors), stragglers_(quiet_time, context_.now()) {
    if (connectors.link) forwarder_.emplace(context_, source_.emplace(context_));
    replica.AddObserver(this);
    // A crash may have left a download.
    replica.environment().executor.Offload(
        WorkerQueue::kFollowing,
        [&disk = connectors.disk, folder = connectors.scratch_folder] {
          disk.Remove(folder).IgnoreError();
        },
        [this] { scratch_is_empty_ = true; });
  }

  ~Running() override { context_.replica().RemoveObserver(this); }

  Forwarder& forwarder() { return *forwarder_; }

  void Tick(bool serving) {
    context_.Recheck();
    if (forwarder_) forwarder_->Tick();
    if (++ticks_ % kTicksToForgetLeases == 0) {
      stragglers_.KeepLeases(context_.now(), [this](int64_t id) {
        return context_.store().leases().Find(id) != nullptr;
      });
    }
    serving_ = serving;
    Lead();
  }

 private:
  // A leader must have applied the entries of earlier terms, and each role has its own duties.
  void Lead() {
    const raft::Core& core = context_.replica().core();
    const bool leads = serving_ && scratch_is_empty_ && core.leader() == context_.replica().id() &&
                       Term{context_.store().applied().term()} == core.term() &&
                       context_.store().format() >= store::kFollowFormat;
    const bool has_duties = !context_.connectors().source.empty() ||
                            context_.following().standby() ||
                            context_.state().report().ByteSizeLong() > 0;
    if (duties_ && !(leads && has_duties && duties_->IsCurrent())) duties_.reset();
    if (leads && has_duties && !duties_) {
      duties_.emplace(context_, source_ ? &*source_ : nullptr, stragglers_);
    }
  }

  void OnApplied() override {
    context_.Recheck();
    if (source_) NoteForStragglers(context_.store().applied_batch());
    const bool standby = context_.following().standby();
    if (std::exchange(standby_, standby) == standby) return;
    // Later, because a job whose command this was has not been told yet.
    context_.replica().environment().executor.Defer([this] { Lead(); });
  }

  void NoteForStragglers(const store::AppliedBatch& batch) {
    const Instant now = context_.now();
    if (batch.follow.discontinuous || !context_.following().standby())
      return stragglers_.Restart(now);
    for (const Revision revision : batch.follow.forwarded.revisions())
      stragglers_.OnClaim(revision);
    for (const int64_t lease : batch.follow.forwarded.leases())
      stragglers_.OnLeaseClaim(lease, now);
    for (const store::Event& event : batch.events) {
      if (event.change.sub != 0 ||
          std::ranges::binary_search(batch.follow.lease_ends, event.change.revision))
        continue;
      stragglers_.OnWrite(event.change.revision, event.key, now);
    }
    for (const int64_t lease : batch.leases) {
      if (context_.store().leases().Find(lease) == nullptr) stragglers_.OnLeaseEnd(lease);
    }
  }

  void OnSnapshot() override {
    context_.Recheck();
    stragglers_.Restart(context_.now());
  }

  void OnHalt() override {}

  Context context_;
  Stragglers stragglers_;
  std::optional<SourceClient> source_;
  std::optional<Forwarder> forwarder_;
  std::optional<Duties> duties_;
  uint64_t ticks_ = 0;
  bool scratch_is_empty_ = false;
  bool serving_ = false;
  bool standby_ = false;
};

Standby::Standby(host::Host& host, Connectors connectors, Duration quiet_time)
    : host_(host), connectors_(std::move(connectors)), quiet_time_(quiet_time) {
  host.environment().source = this;
  host.ExtendInspect([this](admin::v1::InspectResponse& view) {
    std::optional<admin::v1::FollowStatus> status = Status();
    if (status && (!status->source().empty() || status->state().source_id() != 0)) {
      *view.mutable_follow() = *std::move(status);
    }
  });
  host.environment().executor.After(kStandbyTick, [this] { Tick(); });
}

Standby::~Standby() { host_.environment().source = nullptr; }

Standby::Running& Standby::running() {
  if (!running_) {
    running_ =
        std::make_unique<Running>(**host_.replica(), host_.cluster_id(), connectors_, quiet_time_);
  }
  return *running_;
}

void Standby::Tick() {
  host_.environment().executor.After(kStandbyTick, [this] { Tick(); });
  if (!running_ && !host_.replica().ok()) return;
  running().Tick(host_.state() == host::Host::State::kServing && !stopped_);
}

void Standby::Stop() {
  stopped_ = true;
  if (running_) running_->Tick(/*serving=*/false);
}

bool Standby::AwaitsCopy(const replica::Replica& replica) const {
  return !connectors_.source.empty() && replica.store().following().blank();
}

std::optional<admin::v1::FollowStatus> Standby::Status() const {
  const replica::Replica* replica = host_.data();
  if (replica == nullptr) return std::nullopt;
  admin::v1::FollowStatus status;
  status.set_cluster_id(Raw(host_.cluster_id()));
  status.set_source(connectors_.source);
  status.set_awaits_copy(AwaitsCopy(*replica));
  status.set_revision(replica->store().history().revision());
  *status.mutable_state() = replica->store().following().state();
  return status;
}

// A write to a blank cluster would give it data of its own, and it could never follow.
absl::Status Standby::CheckHasCopy() const {
  const replica::Replica* replica = host_.data();
  const bool lacks =
      replica != nullptr && (AwaitsCopy(*replica) || replica->store().following().copying());
  return lacks ? store::StillCopying() : absl::OkStatus();
}

void Standby::CatchUp(Done done) {
  if (!takes_requests()) return done(store::StandbyRefusal());
  running().forwarder().CatchUp(std::move(done));
}

void Standby::Write(api::Command command, Reply<api::Result> reply) {
  running().forwarder().Write(std::move(command), std::move(reply));
}

void Standby::QueryLease(int64_t lease, bool renew, Reply<api::PeerMessage::LeaseAnswer> reply) {
  running().forwarder().QueryLease(lease, renew, std::move(reply));
}

void Standby::ListLeases(Reply<std::optional<std::vector<int64_t>>> reply) {
  running().forwarder().ListLeases(std::move(reply));
}

}  // namespace quorate::follow
