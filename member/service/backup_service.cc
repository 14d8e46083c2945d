#include "member/service/backup_service.h"

#include "member/backup/archive/catalog.h"
#include "member/backup/restore/live_etcd.h"
#include "member/backup/restore/point_in_time.h"
#include "member/backup/restore/survivor_export.h"
#include "member/common/base/check.h"
#include "member/common/base/errors.h"
#include "member/common/net/lifetime.h"
#include "member/service/admin_service.h"
#include "member/service/peer_urls.h"

namespace quorate::service {
namespace {

namespace wire = admin::v1;

// More probes would only queue until their callers time out.
constexpr int kMaxProbes = 4;

std::shared_ptr<bucket::Bucket> OpenBucket(const std::optional<archive::Settings>& backup,
                                           std::stop_token stop) {
  if (!backup) return nullptr;
  bucket::Options options = backup->storage;
  options.stop = std::move(stop);
  auto bucket = bucket::Open(std::move(options));
  QUORATE_CHECK(bucket.ok(), "the flags accepted an invalid backup location: {}",
                Message(bucket.status()));
  return *std::move(bucket);
}

constexpr Duration kProbeTimeout = std::chrono::seconds(5);

absl::StatusOr<wire::ListArchiveResponse> ListArchive(const wire::Location& location,
                                                      const std::stop_token& stop) {
  QUORATE_ASSIGN_OR_RETURN(
      const auto bucket,
      bucket::Open({.location = location, .timeout = kProbeTimeout, .stop = stop}));
  QUORATE_ASSIGN_OR_RETURN(const auto timelines, archive::ListTimelines(*bucket));
  wire::ListArchiveResponse response;
  for (const archive::Timeline& timeline : timelines) {
    if (timeline.end) *response.add_lines() = archive::TimelineSummary(timeline);
  }
  return response;
}

absl::StatusOr<wire::ProbeEtcdResponse> ProbeEtcd(const wire::EtcdSource& source,
                                                  const std::stop_token& stop) {
  QUORATE_ASSIGN_OR_RETURN(const auto etcd, restore::LiveEtcd::Connect(source, stop));
  wire::ProbeEtcdResponse response;
  bool written = true;
  if (source.copied_revision() > 0 && source.copied_revision() < etcd.revision()) {
    QUORATE_ASSIGN_OR_RETURN(written, etcd.WasWrittenAfter(source.copied_revision()));
  }
  response.set_revision(written ? etcd.revision() : source.copied_revision());
  return response;
}

// Reads the next response in a worker queue whenever the stream is not congested.
class ExportCall final : public rpc::StreamHandler {
 public:
  ExportCall(Executor& executor, const replica::Replica& replica, rpc::Stream& stream)
      : executor_(executor),
        stream_(stream),
        reader_(std::make_shared<restore::ExportReader>(replica)) {
    Read();
  }

  void OnWritable() override { Read(); }

 private:
  void Read() {
    if (reading_ || stream_.congested()) return;
    reading_ = true;
    Offload(
        executor_, WorkerQueue::kSnapshots, [reader = reader_] { return reader->Next(); },
        lifetime_.Guard([this](const absl::StatusOr<wire::ExportResponse>& response) {
          if (response.ok()) stream_.Send(*response);
          if (!response.ok() || reader_->done()) return stream_.Finish(response.status());
          reading_ = false;
          Read();
        }));
  }

  Executor& executor_;
  rpc::Stream& stream_;
  // Shared with the read in progress, which may outlive the call.
  const std::shared_ptr<restore::ExportReader> reader_;
  bool reading_ = false;
  net::LifetimeToken lifetime_;
};

rpc::Router::OpenResult OpenExport(host::Host& host, const wire::ExportRequest& request,
                                   rpc::Stream& stream) {
  if (host.state() != host::Host::State::kFenced ||
      host.incarnation() != Incarnation{request.incarnation()}) {
    return absl::FailedPreconditionError(
        "cannot export: this member is not fenced, or its disk has a different incarnation than "
        "requested");
  }
  return std::make_unique<ExportCall>(host.environment().executor, *host.data(), stream);
}

}  // namespace

template <typename Request, typename Response, typename Handler>
void BackupService::Add(rpc::Router& router, std::string_view method, Handler handler) {
  router.Unary<Request, Response>(
      AdminPath(method),
      [handler](const api::Caller& caller, Request request, Reply<Response> reply) {
        if (const absl::Status allowed = RequireAdminListener(caller); !allowed.ok()) {
          return reply(allowed);
        }
        handler(std::move(request), std::move(reply));
      });
}

template <typename Request, typename Response, typename Work>
void BackupService::AddProbe(rpc::Router& router, std::string_view method, Work work) {
  Add<Request, Response>(router, method, [this, work](Request request, Reply<Response> reply) {
    if (probes_ == kMaxProbes) return reply(errors::TooManyRequests());
    ++probes_;
    Offload(
        host_.environment().executor, WorkerQueue::kProbing,
        [work, request = std::move(request), stop = stop_.get_token()] {
          return work(request, stop);
        },
        [this, reply = std::move(reply)](absl::StatusOr<Response> response) mutable {
          --probes_;
          reply(std::move(response));
        });
  });
}

BackupService::BackupService(rpc::Router& router, host::Host& host,
                             std::optional<archive::Settings> backup,
                             std::function<absl::StatusOr<client::Credentials>()> peer_credentials)
    : host_(host),
      shipper_(host, backup, OpenBucket(backup, stop_shipping_.get_token())),
      restorer_(host, {bucket::Open, restore::GrpcSurvivorDialer(std::move(peer_credentials))},
                stop_.get_token()),
      verifier_(host, shipper_, backup) {
  host.ExtendInspect([this](wire::InspectResponse& view) {
    *view.mutable_backup() = shipper_.Status();
    if (const auto last = verifier_.Last()) *view.mutable_backup()->mutable_verification() = *last;
    restorer_.Describe(view);
  });
  Add<wire::RefoundRequest, wire::RefoundResponse>(
      router, "Refound", [this](const auto& request, auto reply) {
        ThenReply(std::move(reply))(HasValidPeerUrls(request.found().member())
                                        ? restorer_.Start(request)
                                        : errors::InvalidMemberUrls());
      });
  Add<wire::FenceRequest, wire::FenceResponse>(
      router, "Fence", [this](const auto& request, auto reply) {
        ThenReply(std::move(reply))(host_.Fence(ClusterId{request.cluster_id()}, request.reason()));
      });
  Add<wire::TakeSnapshotRequest, wire::TakeSnapshotResponse>(
      router, "TakeSnapshot", [this](const auto& request, auto reply) {
        const auto snapshot = shipper_.TakeSnapshot(request.request_id());
        wire::TakeSnapshotResponse response;
        if (snapshot.ok() && *snapshot) *response.mutable_snapshot() = **snapshot;
        ThenReply(std::move(reply), std::move(response))(snapshot.status());
      });
  AddProbe<wire::Location, wire::ListArchiveResponse>(router, "ListArchive", ListArchive);
  AddProbe<wire::ArchiveSource, wire::FindPointResponse>(
      router, "FindPoint", [&host](const wire::ArchiveSource& source, const std::stop_token& stop) {
        return restore::FindPoint(source, bucket::Open, {.timeout = kProbeTimeout, .stop = stop},
                                  host.environment().clock.Wall());
      });
  AddProbe<wire::EtcdSource, wire::ProbeEtcdResponse>(router, "ProbeEtcd", ProbeEtcd);
  router.ServerStream<wire::ExportRequest, wire::ExportResponse>(
      AdminPath("Export"),
      [&host](const api::Caller& caller, const auto& request,
              rpc::Stream& stream) -> rpc::Router::OpenResult {
        QUORATE_RETURN_IF_ERROR(RequireAdminListener(caller));
        return OpenExport(host, request, stream);
      });
}

void BackupService::BeginStop() {
  stop_.request_stop();
  verifier_.Stop();
  shipper_.BeginStop();
}

void BackupService::FinishStop(Task done) {
  shipper_.FinishStop([this, done = std::move(done)]() mutable {
    Abort();
    done();
  });
}

void BackupService::Report(metrics::Page& page) const {
  const wire::BackupStatus status = shipper_.Status();
  if (!status.has_line()) return;
  page.Gauge("quorate_backup_behind_seconds",
             "The age of the oldest change that is not yet in the archive.",
             static_cast<double>(status.behind_ms()) / 1000);
  page.Gauge("quorate_backup_failing", "Whether the last attempt to reach the archive failed.",
             !status.error().empty());
  page.Gauge("quorate_backup_last_snapshot_timestamp_seconds",
             "When the archive's newest snapshot was taken, since 1970. Zero if it has none.",
             static_cast<double>(status.snapshot_time_ms()) / 1000);
  const std::optional<wire::Verification> last = verifier_.Last();
  if (!last) return;
  page.Gauge("quorate_backup_verify_failing", "Whether the last scheduled restore failed.",
             !last->error().empty());
  page.Gauge("quorate_backup_verify_due", "Whether a scheduled restore is due or running.",
             verifier_.IsDue());
  page.Gauge("quorate_backup_last_verified_timestamp_seconds",
             "When a scheduled restore last succeeded, since 1970. Zero if none has.",
             static_cast<double>(last->succeeded_ms()) / 1000);
}

}  // namespace quorate::service
