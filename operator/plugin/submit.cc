#include "operator/plugin/submit.h"

#include <algorithm>

#include "member/common/base/random.h"
#include "operator/model/request_json.h"
#include "operator/plugin/health.h"
#include "operator/plugin/history.h"
#include "operator/plugin/inspector.h"
#include "operator/plugin/progress.h"
#include "operator/plugin/terminal.h"
#include "operator/resources/kinds.h"

namespace quorate::plugin {
namespace {

// As many as the cluster's own history has.
constexpr size_t kFinishedOperationsKept = 20;

// Whether the resource still has its default status, so the operator has not yet seen it.
bool IsUnseenByOperator(const Json& resource) {
  return TextAt(resource, "/status/phase") == "Pending" &&
         TextAt(resources::ConditionOf(resource, "Ready"), "/status") == "Unknown";
}

absl::Status PrintOutcome(const std::string& title, const Json& resource) {
  const Json& status = resource["status"];
  if (TextAt(status, "/phase") == "Failed") {
    const bool refused = WasRefused(resource);
    return absl::AbortedError(fmt::format("{} {}: {}", title, refused ? "was refused" : "failed",
                                          TextAt(status, "/message")));
  }
  if (!status.contains("location")) {
    return Print(fmt::format("{} succeeded: {}\n", title, TextAt(status, "/message")));
  }
  return Print(fmt::format("{} succeeded: {}\nSHA-256 {}\n", title, SnapshotText(status),
                           TextAt(status, "/sha256")));
}

absl::Status Follow(const Session& session, const kube::Kind& kind, const kube::Key& key,
                    const std::string& title, std::optional<Duration> timeout) {
  const std::string still_running =
      fmt::format("{} is still running; check it with: kubectl quorate history {} -n {}", title,
                  session.cluster.name, key.ns);
  ProgressPrinter progress;
  while (true) {
    const absl::StatusOr<Json> resource = session.client.Get(kind, key);
    if (session.stop.stop_requested()) {
      PrintToStderr(fmt::format("\n{}\n", still_running));
      return absl::CancelledError("");
    }
    if (absl::IsUnavailable(resource.status()) || absl::IsResourceExhausted(resource.status())) {
      progress.Waiting(std::string(Message(resource.status())));
    } else if (!resource.ok()) {
      return absl::UnknownError(
          fmt::format("cannot follow {}, which continues if it has started: {}", title,
                      Message(resource.status())));
    } else {
      progress.Steps(At(*resource, "/status/steps"));
      if (model::ShowsOutcome(*resource)) return PrintOutcome(title, *resource);
      if (!IsUnseenByOperator(*resource)) {
        progress.Waiting(TextAt(*resource, "/status/message"));
      } else {
        progress.AwaitingOperator();
      }
    }
    if (timeout && progress.elapsed() >= *timeout) {
      return absl::DeadlineExceededError("--timeout has passed, and " + still_running);
    }
    kube::Sleep(kFollowInterval, session.stop);
  }
}

// The admission policy checks the name. A repair must not fail for lack of one.
void SignRequest(const Session& session, Json& operation) {
  constexpr kube::Kind kReview{"authentication.k8s.io/v1", "SelfSubjectReview",
                               "selfsubjectreviews", /*namespaced=*/false};
  const Json review = session.client.Create(kReview, Json::object()).value_or(Json::object());
  const std::string user = TextAt(review, "/status/userInfo/username");
  if (!user.empty()) operation["metadata"]["annotations"][model::kRequesterAnnotation] = user;
}

// A manifest that was made from one of its operations lacks this record, unlike a label.
bool WasCreatedByPlugin(const Json& operation) {
  const Json& writers = At(operation, "/metadata/managedFields");
  return std::any_of(writers.begin(), writers.end(), [](const Json& writer) {
    return TextAt(writer, "/manager") == kFieldManager &&
           At(writer, "/fieldsV1").contains("f:spec");
  });
}

// Only the plugin's own: a tool that applies manifests would create another one again, and it would
// run a second time. A user without the right to delete leaves them to the next.
void DeleteOldOperations(const Session& session) {
  std::vector<Json> finished;
  for (const Json& each : session.Attached(resources::kOperation).value_or(Json::array())) {
    if (WasCreatedByPlugin(each) && model::ShowsOutcome(each)) {
      finished.push_back(each);
    }
  }
  std::ranges::stable_sort(finished, std::greater(), [](const Json& operation) {
    return TextAt(operation, "/metadata/creationTimestamp");
  });
  for (size_t i = kFinishedOperationsKept; i < finished.size(); ++i) {
    const Json& old = finished[i];
    if (!session.client.Delete(resources::kOperation, kube::KeyOf(old), kube::UidOf(old)).ok())
      return;
  }
}

absl::Status CheckQuorumIsLost(const Session& session, Duration member_timeout) {
  QUORATE_ASSIGN_OR_RETURN(const Inspection inspection,
                           Inspector(session, member_timeout).Inspect());
  const Health health = HealthOf(inspection);
  if (health.has_quorum()) {
    return absl::FailedPreconditionError(
        fmt::format("{} has a quorum, so there is nothing to recover; use `restore` for a "
                    "point-in-time restore, or `replace` to replace one member",
                    session.cluster.name));
  }
  if (health.status_is_stale || TextAt(inspection.resource, "/status/phase") == "Healthy") {
    PrintToStderr(
        "The members do not confirm the operator's last report. Check that the operator is "
        "running, because it does the recovery.\n");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Submit(const Session& session, const Options& options, BuildRequest build_request) {
  QUORATE_ASSIGN_OR_RETURN(const Json resource, session.Resource());
  QUORATE_ASSIGN_OR_RETURN(const Request request, build_request(resource, options));
  if (request.needs_lost_quorum) {
    QUORATE_RETURN_IF_ERROR(CheckQuorumIsLost(session, options.member_timeout));
  }
  if (!request.warning.empty()) QUORATE_RETURN_IF_ERROR(Warn(session, options, request.warning));

  // We choose the name, so that the user can look the resource up if the response is lost.
  const kube::Key key{session.cluster.ns, fmt::format("{}-{}-{:06x}", session.cluster.name,
                                                      request.verb, SystemRandom().Next() >> 40)};
  const std::string title = fmt::format("{} {}", request.kind.name, key.name);
  Json object = {{"metadata", {{"namespace", key.ns}, {"name", key.name}}}, {"spec", request.spec}};
  const bool is_operation = request.kind.plural == resources::kOperation.plural;
  if (is_operation) SignRequest(session, object);
  const absl::Status created = session.client.Create(request.kind, object).status();
  if (absl::IsUnknown(created)) {
    return absl::UnknownError(
        fmt::format("{}; before you try again, look for {}", Message(created), title));
  }
  QUORATE_RETURN_IF_ERROR(created);
  QUORATE_RETURN_IF_ERROR(Print(title + " created\n"));
  if (is_operation) DeleteOldOperations(session);
  if (At(resource, "/spec/paused") == true) {
    PrintToStderr("The request waits for as long as spec.paused is true.\n");
    if (TextAt(request.spec, "/type") == "Restore") {
      PrintToStderr("A restore that has waited for longer than unreachableFor is refused.\n");
    }
  }
  if (!options.wait) return absl::OkStatus();
  return Follow(session, request.kind, key, title, options.timeout);
}

}  // namespace quorate::plugin
