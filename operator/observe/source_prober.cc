#include "operator/observe/source_prober.h"

#include <mutex>
#include <optional>

#include "member/common/client/methods.h"
#include "operator/observe/sources.h"
#include "operator/plan/recovery/seed_copy.h"

namespace quorate::observe {
namespace {

constexpr Duration kProbeInterval = std::chrono::seconds(5);

}  // namespace

struct SourceProber::Probe {
  void Finish(const absl::StatusOr<admin::v1::ProbeEtcdResponse>& response) {
    const std::lock_guard lock(mutex);
    in_progress = false;
    result = response.ok() ? model::SourceProbe{.revision = response->revision()}
                           : model::SourceProbe{.error = std::string(Message(response.status()))};
  }

  std::mutex mutex;
  bool in_progress = false;
  std::optional<Instant> started_at;
  model::SourceProbe result;
};

SourceProber::SourceProber(const io::MemberClient& members, const io::ObjectClient& client,
                           const Clock& clock)
    : members_(members), client_(client), clock_(clock), probe_(std::make_shared<Probe>()) {}

model::SourceProbe SourceProber::LastResult() const {
  const std::lock_guard lock(probe_->mutex);
  return probe_->result;
}

void SourceProber::ProbeIfDue(const model::Observed& observed) {
  const std::optional<plan::WithLeader> cluster = plan::IfLeader(observed);
  if (!cluster || !plan::WatchesSource(*cluster)) return;
  {
    const std::lock_guard lock(probe_->mutex);
    const Instant now = clock_.Now();
    if (probe_->in_progress || (probe_->started_at && now - *probe_->started_at < kProbeInterval))
      return;
    probe_->in_progress = true;
    probe_->started_at = now;
  }
  auto source = ResolveEtcd(*observed.cluster.spec.bootstrap.etcd, client_);
  if (!source.ok()) return probe_->Finish(source.status());
  source->set_copied_revision(cluster->state().origin->point.revision);
  const auto connection = members_.ConnectionTo(cluster->leader_name());
  if (!connection.ok()) return probe_->Finish(connection.status());
  (*connection)
      ->Start(client::kProbeEtcd, *source, kSourceCallDeadline,
              [probe = probe_](const auto& response) { probe->Finish(response); });
}

}  // namespace quorate::observe
