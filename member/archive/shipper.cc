#include "member/archive/shipper.h"

#include "member/base/errors.h"
#include "member/base/log.h"
#include "member/replica/replica.h"

namespace quorate::archive {
namespace {

constexpr Duration kTick = std::chrono::milliseconds(250);

}  // namespace

Shipper::Shipper(replica::Host& host, std::optional<Settings> settings,
                 std::shared_ptr<objects::Bucket> bucket)
    : host_(host), settings_(std::move(settings)), bucket_(std::move(bucket)) {
  host_.environment().executor.After(kTick, [this] { Tick(); });
}

// Once it has applied an entry of its own term, a leader has all that any earlier one shipped.
replica::Replica* Shipper::Leading() const {
  if (host_.state() != replica::Host::State::kServing || host_.leader() != host_.member_id()) {
    return nullptr;
  }
  replica::Replica* replica = *host_.replica();
  return Term{replica->store().applied().term()} == replica->core().term() ? replica : nullptr;
}

bool Shipper::IsCurrent(const Shipment* shipment) const {
  return shipment != nullptr && Leading() != nullptr && shipment->IsCurrent();
}

void Shipper::Tick() {
  host_.environment().executor.After(kTick, [this] { Tick(); });
  if (!IsCurrent(shipment_.get())) shipment_.reset();
  replica::Replica* replica = Leading();
  if (replica == nullptr || marking_) return;
  const store::Backlog& backlog = replica->store().backlog();
  api::MarkArchive mark;
  if (!settings_) {
    mark.set_stop(true);
    if (backlog.mark().keeping()) Mark(*replica, std::move(mark));
    return;
  }
  if (!backlog.mark().keeping()) return StartLine(*replica, backlog.mark().timeline().empty());
  if (!shipment_) shipment_ = std::make_shared<Shipment>(*replica, *settings_, bucket_);
  if (shipment_->diverged()) return StartLine(*replica, /*fresh=*/true);
  shipment_->Advance();
  if (std::optional<api::MarkArchive::Release> release = shipment_->Releasable()) {
    *mark.mutable_release() = *std::move(release);
    Mark(*replica, std::move(mark));
  }
}

void Shipper::StartLine(replica::Replica& replica, bool fresh) {
  replica::Environment& environment = host_.environment();
  api::MarkArchive mark;
  mark.set_start(
      fresh ? NewLineName(environment.clock.Wall(), host_.cluster_id(), environment.random.Next())
            : replica.store().backlog().mark().timeline());
  LogInfo("starting to back up location={}", bucket_->Describe(mark.start()));
  Mark(replica, std::move(mark));
}

void Shipper::Mark(replica::Replica& replica, api::MarkArchive mark) {
  api::Command command = replica::OwnCommand();
  *command.mutable_mark_archive() = std::move(mark);
  marking_ = true;
  replica.Propose(std::move(command), [this](const auto&) { marking_ = false; });
}

admin::v1::BackupStatus Shipper::Status() const {
  admin::v1::BackupStatus status;
  status.set_configured(settings_.has_value());
  const replica::Replica* replica = host_.data();
  if (replica != nullptr && replica->store().backlog().mark().has_shipped()) {
    *status.mutable_shipped() = replica->store().backlog().mark().shipped();
  }
  if (IsCurrent(shipment_.get())) {
    shipment_->Describe(status);
    status.mutable_line()->set_cluster_id(Raw(host_.cluster_id()));
  }
  return status;
}

absl::StatusOr<std::optional<admin::v1::Snapshot>> Shipper::TakeSnapshot(
    const std::string& request_id) {
  if (!settings_) {
    return absl::FailedPreconditionError("this member was started with no place to back up to");
  }
  if (host_.leader() != host_.member_id()) return errors::NotLeader();
  if (!IsCurrent(shipment_.get())) return std::nullopt;
  return shipment_->TakeSnapshot(request_id);
}

}  // namespace quorate::archive
