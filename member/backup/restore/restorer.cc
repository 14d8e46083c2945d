#include "member/backup/restore/restorer.h"

#include "member/backup/restore/etcd_import.h"
#include "member/backup/restore/survivor_or_archive.h"
#include "member/common/base/log.h"

namespace quorate::restore {
namespace {

absl::Status CheckSources(const admin::v1::RefoundRequest& request) {
  const bool recovers = request.has_survivor() || request.has_archive();
  if (recovers + request.has_snapshot() + request.has_etcd() != 1) {
    return absl::InvalidArgumentError("give one source, or a survivor and an archive");
  }
  if (request.has_survivor() &&
      request.archive().point_case() != admin::v1::ArchiveSource::POINT_NOT_SET) {
    return absl::InvalidArgumentError("a survivor can be compared only with the newest point");
  }
  return absl::OkStatus();
}

absl::StatusOr<host::RestoreResult> CopySource(const admin::v1::RefoundRequest& request,
                                               const RestoreContext& context,
                                               const std::string& scratch, engine::Engine& engine) {
  if (request.has_snapshot()) return ImportSnapshot(request.snapshot(), context, scratch, engine);
  if (request.has_etcd()) return ImportLiveEtcd(request.etcd(), context, scratch, engine);
  return CopySurvivorOrArchive(request, context, engine);
}

}  // namespace

Restorer::Restorer(host::Host& host, Connectors connectors, std::stop_token stop)
    : host_(host),
      context_{host.environment().disk, host.environment().clock, std::move(connectors),
               [this](uint64_t done, uint64_t total) {
                 bytes_done_ = done;
                 bytes_total_ = total;
                 return context_.stop.stop_requested()
                            ? absl::CancelledError("the member is stopping")
                            : absl::OkStatus();
               },
               std::move(stop)} {}

absl::Status Restorer::Start(const admin::v1::RefoundRequest& request) {
  QUORATE_RETURN_IF_ERROR(CheckSources(request));
  if (!copying_) bytes_done_ = bytes_total_ = 0;
  QUORATE_ASSIGN_OR_RETURN(const bool started,
                           host_.RestoreSeed(
                               request.found(),
                               [this, request](engine::Engine& engine, const std::string& scratch) {
                                 return CopySource(request, context_, scratch, engine);
                               },
                               [this](const absl::Status& status) { Finish(status); }));
  if (!started) return absl::OkStatus();
  LogInfo("copying old data for a new cluster cluster={:x}", request.found().cluster_id());
  copying_ = true;
  failure_ = absl::OkStatus();
  return absl::OkStatus();
}

void Restorer::Finish(const absl::Status& status) {
  copying_ = false;
  failure_ = status;
  if (!status.ok()) LogWarning("cannot copy the old data cause={}", Message(status));
}

void Restorer::Describe(admin::v1::InspectResponse& view) const {
  if (copying_) {
    const uint64_t done = bytes_done_ >> 20;
    const uint64_t total = bytes_total_ >> 20;
    view.mutable_refounding()->set_progress(total > done
                                                ? fmt::format("read {} MiB of {} MiB", done, total)
                                                : fmt::format("read {} MiB", done));
  } else if (!failure_.ok() && host_.state() == host::Host::State::kBlank) {
    view.mutable_refounding()->set_failure(std::string(Message(failure_)));
    view.mutable_refounding()->set_refused(!absl::IsUnavailable(failure_) &&
                                           !absl::IsDeadlineExceeded(failure_) &&
                                           !absl::IsCancelled(failure_));
  }
}

}  // namespace quorate::restore
