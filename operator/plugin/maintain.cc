#include "operator/plugin/maintain.h"

#include "member/common/api/kv.pb.h"
#include "member/common/client/methods.h"
#include "operator/model/follow.h"
#include "operator/plugin/diagnose.h"
#include "operator/plugin/progress.h"
#include "operator/plugin/requests.h"
#include "operator/plugin/terminal.h"
#include "operator/resources/kinds.h"

namespace quorate::plugin {
namespace {

namespace pb = etcdserverpb;

constexpr client::Method<pb::RangeRequest, pb::RangeResponse> kRange{"/etcdserverpb.KV/Range"};
constexpr client::Method<pb::CompactionRequest, pb::CompactionResponse> kCompact{
    "/etcdserverpb.KV/Compact"};

absl::Status AwaitHibernated(const Session& session, const Options& options, Json resource) {
  const Json wanted = At(resource, "/spec/hibernated");
  const bool hibernated = wanted == true;
  ProgressPrinter progress;
  while (!session.stop.stop_requested()) {
    if (At(resource, "/spec/hibernated") != wanted) {
      return absl::AbortedError("somebody has changed spec.hibernated again");
    }
    if (At(resource, "/status/observedGeneration") != At(resource, "/metadata/generation")) {
      progress.AwaitingOperator();
    } else if (hibernated ? TextAt(resource, "/status/phase") == "Hibernated"
                          : resources::IsTrue(resource, "Ready")) {
      return Print(
          fmt::format("{} is {}\n", session.cluster.name, hibernated ? "hibernated" : "ready"));
    } else {
      progress.Waiting(TextAt(resources::ConditionOf(resource, "Ready"), "/message"));
    }
    if (options.timeout && progress.elapsed() >= *options.timeout) {
      return absl::DeadlineExceededError("--timeout has passed, and the operator goes on");
    }
    kube::Sleep(kFollowInterval, session.stop);
    const absl::StatusOr<Json> newer = session.Resource();
    if (absl::IsUnavailable(newer.status())) {
      progress.Waiting(std::string(Message(newer.status())));
    } else if (!session.stop.stop_requested()) {
      QUORATE_ASSIGN_OR_RETURN(resource, newer);
    }
  }
  PrintToStderr(fmt::format("\nspec.hibernated is {}, and the operator goes on\n", hibernated));
  return absl::CancelledError("");
}

// The patch names the UID, so it fails for a cluster that has been created again since.
absl::Status SetHibernated(const Session& session, const Options& options, const Json& seen,
                           bool hibernated) {
  const Json patch = {{"metadata", {{"uid", kube::UidOf(seen)}}},
                      {"spec", {{"hibernated", hibernated}}}};
  QUORATE_ASSIGN_OR_RETURN(Json resource,
                           session.client.Patch(resources::kCluster, kube::KeyOf(seen), patch));
  return options.wait ? AwaitHibernated(session, options, std::move(resource)) : absl::OkStatus();
}

}  // namespace

absl::Status Hibernate(const Session& session, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(const Json resource, session.Resource());
  QUORATE_RETURN_IF_ERROR(
      Warn(session, options,
           "Its members stop, and it serves no client until you wake it. Its data stays.\n"));
  return SetHibernated(session, options, resource, true);
}

absl::Status Wake(const Session& session, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(const Json resource, session.Resource());
  return SetHibernated(session, options, resource, false);
}

absl::Status Compact(const Session& session, const Options& options) {
  pb::CompactionRequest request;
  if (options.revision) {
    QUORATE_ASSIGN_OR_RETURN(const int64_t revision, ParseRevision(*options.revision));
    request.set_revision(revision);
  }
  return RunShared(session, options, [&](const commands::Context& context) -> absl::Status {
    QUORATE_ASSIGN_OR_RETURN(const auto member, context.Call(client::kInspect, {}));
    if (model::ReadFollowReport(member.follow()).standby) {
      return absl::FailedPreconditionError(
          fmt::format("{} is a standby, and compacts when its source does; compact the source",
                      session.cluster.name));
    }
    if (!options.revision) {
      pb::RangeRequest any;
      any.set_key("any");
      any.set_count_only(true);
      QUORATE_ASSIGN_OR_RETURN(const pb::RangeResponse present, context.Call(kRange, any));
      request.set_revision(present.header().revision());
    }
    QUORATE_RETURN_IF_ERROR(
        Warn(session, options,
             fmt::format("Its history before revision {} is dropped, and stays only in a backup.\n"
                         "Watchers that are behind must list again.\n",
                         request.revision())));
    request.set_physical(true);
    QUORATE_RETURN_IF_ERROR(context.Call(kCompact, request, commands::kReadingDeadline).status());
    return Print(fmt::format("compacted revision {}\n", request.revision()));
  });
}

}  // namespace quorate::plugin
