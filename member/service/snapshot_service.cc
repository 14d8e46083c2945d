#include "member/service/snapshot_service.h"

#include "member/backup/etcd_snapshot/export.h"
#include "member/common/api/maintenance.pb.h"
#include "member/common/base/check.h"
#include "member/common/base/errors.h"
#include "member/common/base/log.h"
#include "member/common/net/lifetime.h"
#include "member/replica/replica.h"
#include "member/requests/requests.h"

namespace quorate::service {
namespace {

namespace pb = etcdserverpb;

constexpr size_t kBlobBytes = 32 << 10;

// Runs one step of the export in a worker queue whenever the stream is not congested.
class SnapshotCall final : public rpc::StreamHandler {
 public:
  SnapshotCall(replica::Replica& replica, api::Caller caller, rpc::Stream& stream)
      : replica_(replica), stream_(stream), step_reservation_(replica.environment().buffers) {
    requests::RequireRoot(
        replica, std::move(caller),
        lifetime_.Guard([this](const absl::Status& allowed) { CatchUp(allowed); }));
  }

  ~SnapshotCall() override {
    if (work_) LogInfo("snapshot abandoned sent_bytes={}", sent_);
  }

  void OnWritable() override {
    if (!work_ || stepping_ || stream_.congested()) return;
    stepping_ = true;
    // Reserve memory now. Otherwise any number of calls could start a step before any output is
    // counted.
    step_reservation_.Set(4 * etcd_snapshot::Export::kStepBytes);
    replica_.OffloadOrRefuse(
        WorkerQueue::kSnapshots, [work = work_] { return work->exporter.Step(work->unsent); },
        lifetime_.Guard([this](const absl::Status& stepped) { OnStep(stepped); }));
  }

 private:
  // Shared with the step in progress, which may outlive the call.
  struct Work {
    explicit Work(std::shared_ptr<const engine::Reader> view) : exporter(std::move(view)) {}

    etcd_snapshot::Export exporter;
    std::string unsent;
  };

  // A snapshot should contain every acknowledged write, so try a ReadIndex first. But a snapshot is
  // needed most when the quorum is lost, so it is taken even if the ReadIndex fails.
  void CatchUp(const absl::Status& allowed) {
    if (!allowed.ok()) return stream_.Finish(allowed);
    if (replica_.core().leader() == MemberId{}) return Begin(errors::NoLeader());
    requests::ReadIndexWithSource(
        replica_, lifetime_.Guard([this](const absl::Status& current) { Begin(current); }));
  }

  void Begin(const absl::Status& current) {
    if (current == errors::Stopped()) return stream_.Finish(current);
    if (replica_.store().following().copying()) return stream_.Finish(store::StillCopying());
    if (!current.ok()) {
      LogWarning("no quorum responds, so this snapshot may lack the latest writes cause={}",
                 Message(current));
    }
    LogInfo("saving a snapshot revision={}", replica_.store().history().revision());
    began_ = replica_.environment().clock.Now();
    work_ = std::make_shared<Work>(replica_.RevocableView());
    OnWritable();
  }

  void OnStep(const absl::Status& stepped) {
    stepping_ = false;
    step_reservation_.Set(0);
    if (!stepped.ok()) {
      LogWarning("snapshot failed cause={}", Message(stepped));
      return End(stepped);
    }
    SendBlobs();
    if (!work_->exporter.done()) return OnWritable();
    QUORATE_CHECK(sent_ == work_->exporter.size(), "a snapshot ends early: sent={} size={}", sent_,
                  work_->exporter.size());
    Send(work_->exporter.digest());
    replica_.stats().exports.AddSeconds(replica_.environment().clock.Now() - began_);
    LogInfo("snapshot saved bytes={}", sent_);
    End(absl::OkStatus());
  }

  // As in etcd, only the last blob of the database may be short.
  void SendBlobs() {
    std::string_view rest = work_->unsent;
    while (rest.size() >= kBlobBytes || (work_->exporter.done() && !rest.empty())) {
      const std::string_view blob = rest.substr(0, kBlobBytes);
      rest.remove_prefix(blob.size());
      sent_ += blob.size();
      Send(blob);
    }
    work_->unsent.erase(0, work_->unsent.size() - rest.size());
  }

  void Send(std::string_view blob) {
    QUORATE_CHECK(sent_ <= work_->exporter.size(),
                  "a snapshot is longer than its size: sent={} size={}", sent_,
                  work_->exporter.size());
    pb::SnapshotResponse response;
    response.set_remaining_bytes(work_->exporter.size() - sent_);
    response.set_blob(blob.data(), blob.size());
    response.set_version(etcd_snapshot::Export::kStorageVersion);
    stream_.Send(response);
  }

  void End(const absl::Status& status) {
    work_.reset();
    stream_.Finish(status);
  }

  replica::Replica& replica_;
  rpc::Stream& stream_;
  // Null until the caller is authorised, and after the snapshot has ended.
  std::shared_ptr<Work> work_;
  MemoryReservation step_reservation_;
  bool stepping_ = false;
  Instant began_;
  uint64_t sent_ = 0;
  net::LifetimeToken lifetime_;
};

}  // namespace

void AddSnapshotService(rpc::Router& router, host::Host& host) {
  router.ServerStream<pb::SnapshotRequest, pb::SnapshotResponse>(
      "/etcdserverpb.Maintenance/Snapshot",
      [&host](api::Caller caller, const pb::SnapshotRequest&,
              rpc::Stream& stream) -> rpc::Router::OpenResult {
        QUORATE_ASSIGN_OR_RETURN(replica::Replica * replica, host.replica());
        return std::make_unique<SnapshotCall>(*replica, std::move(caller), stream);
      });
}

}  // namespace quorate::service
