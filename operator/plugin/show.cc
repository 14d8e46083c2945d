#include "operator/plugin/show.h"

#include "member/common/reports/follow.h"
#include "operator/plugin/health.h"
#include "operator/plugin/history.h"
#include "operator/plugin/inspector.h"
#include "operator/plugin/overviews.h"
#include "operator/plugin/terminal.h"
#include "operator/resources/kinds.h"

namespace quorate::plugin {
namespace {

constexpr Duration kWatchInterval = std::chrono::seconds(1);

constexpr int kExitDegraded = 3;
constexpr int kExitNotServing = 4;

// Redraws a terminal. Any other output gets a new status only when something has changed.
absl::Status ShowRound(const Json& status, const Options& options, Json& last) {
  const bool json = options.json;
  const std::string time = status["time"];
  if (!json && OutputIsTerminal())
    return Redraw(time + "\n\n" + StatusText(status, options.verbose));
  last["time"] = time;
  if (std::exchange(last, status) == status) return absl::OkStatus();
  return Print(json ? JsonText(status, /*one_line=*/true)
                    : fmt::format("--- {}\n{}\n", time, StatusText(status, options.verbose)));
}

absl::Status WatchStatus(const Session& session, Inspector& inspector, const Options& options) {
  Json last;
  while (!session.stop.stop_requested()) {
    const absl::StatusOr<Inspection> inspection = inspector.Inspect();
    if (absl::IsUnavailable(inspection.status())) {
      PrintToStderr(fmt::format("{} will try again: {}\n", Now(), Message(inspection.status())));
    } else {
      QUORATE_RETURN_IF_ERROR(inspection.status());
      QUORATE_RETURN_IF_ERROR(ShowRound(StatusJson(*inspection), options, last));
    }
    kube::Sleep(kWatchInterval, session.stop);
  }
  return absl::CancelledError("");
}

}  // namespace

absl::StatusOr<int> ShowStatus(const Session& session, const Options& options) {
  Inspector inspector(session, options.member_timeout);
  if (options.watch) return WatchStatus(session, inspector, options);
  QUORATE_ASSIGN_OR_RETURN(const Inspection inspection, inspector.Inspect());
  const Json status = StatusJson(inspection);
  QUORATE_RETURN_IF_ERROR(
      Print(options.json ? JsonText(status) : StatusText(status, options.verbose)));
  const Health health = HealthOf(inspection);
  if (health.level == HealthLevel::kHealthy) return 0;
  return health.has_quorum() ? kExitDegraded : kExitNotServing;
}

absl::StatusOr<int> ShowAllClusters(const Session& session, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(const Json resources, session.List(resources::kCluster, {}));
  const Json clusters = ClustersJson(resources);
  QUORATE_RETURN_IF_ERROR(Print(options.json ? JsonText(clusters) : ClustersText(clusters, Now())));
  const auto is_ready = [](const Json& cluster) { return cluster["ready"] == true; };
  return std::all_of(clusters.begin(), clusters.end(), is_ready) ? 0 : kExitDegraded;
}

absl::Status ShowBackups(const Session& session, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(const Json resource, session.Resource());
  QUORATE_ASSIGN_OR_RETURN(const Json snapshots, session.Attached(resources::kBackup));
  const Json backups = BackupsJson(resource, snapshots);
  return Print(options.json ? JsonText(backups) : BackupsText(backups));
}

absl::Status ShowFollowing(const Session& session, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(const Inspection inspection,
                           Inspector(session, options.member_timeout).Inspect());
  QUORATE_ASSIGN_OR_RETURN(const std::string member, NewestServing(session, inspection));
  const InspectResult& newest = inspection.members.at(member).response;
  if (!newest->has_follow()) {
    return absl::FailedPreconditionError(
        fmt::format("{} is no standby, and has no spec.follow", session.cluster.name));
  }
  return Print(options.json ? reports::FollowStatusAsJson(newest->follow())
                            : reports::FollowStatusAsText(newest->follow()));
}

absl::Status ShowHistory(const Session& session, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(const Json resource, session.Resource());
  const auto attached = [&](const kube::Kind& kind) {
    const absl::StatusOr<Json> objects = session.Attached(kind);
    if (!objects.ok()) PrintToStderr(fmt::format("Left out: {}\n", Message(objects.status())));
    return objects.value_or(Json());
  };
  const Json history =
      HistoryJson(resource, attached(resources::kOperation), attached(resources::kBackup));
  return Print(options.json ? JsonText(history) : HistoryText(history));
}

}  // namespace quorate::plugin
