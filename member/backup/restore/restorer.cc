#include "member/backup/restore/restorer.h"

#include "member/common/base/log.h"

namespace quorate::restore {

Restorer::Restorer(host::Host& host,
                   std::function<absl::StatusOr<client::Credentials>()> peer_credentials,
                   std::stop_token stop)
    : host_(host),
      means_{host.environment().disk, host.environment().clock, std::move(peer_credentials),
             [this](uint64_t done, uint64_t total) {
               done_ = done;
               total_ = total;
               return means_.stop.stop_requested() ? absl::CancelledError("the member is stopping")
                                                   : absl::OkStatus();
             },
             std::move(stop)} {}

absl::Status Restorer::Start(const admin::v1::RefoundRequest& request) {
  QUORATE_RETURN_IF_ERROR(CheckSources(request));
  if (!copying_) done_ = total_ = 0;
  QUORATE_ASSIGN_OR_RETURN(const bool started,
                           host_.RestoreSeed(
                               request.found(),
                               [this, request](engine::Engine& engine, const std::string& scratch) {
                                 return CopySource(request, means_, scratch, engine);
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
    const uint64_t done = done_ >> 20;
    const uint64_t total = total_ >> 20;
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
