#include "member/recovery/snapshot_service.h"

#include "member/backup/etcd_snapshot/export.h"
#include "member/common/api/maintenance.pb.h"
#include "member/common/base/errors.h"
#include "member/common/base/log.h"
#include "member/common/base/version.h"
#include "member/common/net/lifetime.h"
#include "member/replica/replica.h"
#include "member/requests/requests.h"

namespace quorate::recovery {
namespace {

namespace pb = etcdserverpb;

constexpr size_t kBlobBytes = 32 << 10;

// Takes a step of the export beside the loop whenever the client has room for more.
class SnapshotCall final : public service::StreamHandler {
 public:
  SnapshotCall(replica::Replica& replica, api::Caller caller, service::Stream& stream)
      : replica_(replica), stream_(stream), step_charge_(replica.environment().buffers) {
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
    // Otherwise any number of calls could begin a step before the first one's output counts.
    step_charge_.Set(4 * etcd_snapshot::Export::kStepBytes);
    replica_.OffloadOrRefuse(
        WorkerQueue::kSnapshots, [work = work_] { return work->exporter.Step(work->unsent); },
        lifetime_.Guard([this](const absl::Status& stepped) { OnStep(stepped); }));
  }

 private:
  // Shared with the step that is under way, which may outlast the call.
  struct Work {
    explicit Work(std::shared_ptr<const engine::Reader> view) : exporter(std::move(view)) {}

    etcd_snapshot::Export exporter;
    std::string unsent;
  };

  // A snapshot should hold every acknowledged write. But it is needed most when the quorum is gone,
  // so the lack of one does not prevent it.
  void CatchUp(const absl::Status& allowed) {
    if (!allowed.ok()) return stream_.Finish(allowed);
    if (replica_.core().leader() == MemberId{}) return Begin(errors::NoLeader());
    replica_.ReadIndex(lifetime_.Guard([this](const absl::Status& current) { Begin(current); }));
  }

  void Begin(const absl::Status& current) {
    if (current == errors::Stopped()) return stream_.Finish(current);
    if (!current.ok()) {
      LogWarning("no quorum answers, so this snapshot may lack the latest writes cause={}",
                 Message(current));
    }
    LogInfo("saving a snapshot revision={}", replica_.store().history().revision());
    work_ = std::make_shared<Work>(replica_.RevocableView());
    OnWritable();
  }

  void OnStep(const absl::Status& stepped) {
    stepping_ = false;
    step_charge_.Set(0);
    if (!stepped.ok()) {
      LogWarning("snapshot failed cause={}", Message(stepped));
      return End(stepped);
    }
    SendBlobs();
    if (!work_->exporter.done()) return OnWritable();
    Send(work_->exporter.digest());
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
    pb::SnapshotResponse response;
    response.set_remaining_bytes(work_->exporter.size() - sent_);
    response.set_blob(blob.data(), blob.size());
    response.set_version(std::string(kEtcdClusterVersion));
    stream_.Send(response);
  }

  void End(const absl::Status& status) {
    work_.reset();
    stream_.Finish(status);
  }

  replica::Replica& replica_;
  service::Stream& stream_;
  // Null until the caller is allowed, and after the end.
  std::shared_ptr<Work> work_;
  MemoryReservation step_charge_;
  bool stepping_ = false;
  uint64_t sent_ = 0;
  net::Lifetime lifetime_;
};

}  // namespace

void AddSnapshotService(service::Router& router, host::Host& host) {
  router.ServerStream<pb::SnapshotRequest, pb::SnapshotResponse>(
      "/etcdserverpb.Maintenance/Snapshot",
      [&host](api::Caller caller, const pb::SnapshotRequest&,
              service::Stream& stream) -> service::Router::Opened {
        QUORATE_ASSIGN_OR_RETURN(replica::Replica * replica, host.replica());
        return std::make_unique<SnapshotCall>(*replica, std::move(caller), stream);
      });
}

}  // namespace quorate::recovery
