#include "operator/plugin/maintain.h"

#include "member/common/api/kv.pb.h"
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

absl::Status SetHibernated(const Session& session, const Options& options, bool hibernated) {
  QUORATE_ASSIGN_OR_RETURN(
      Json resource,
      session.client.Patch(resources::kCluster, {session.cluster.ns, session.cluster.name},
                           {{"spec", {{"hibernated", hibernated}}}}));
  if (!options.wait) return absl::OkStatus();
  ProgressPrinter progress;
  while (true) {
    const bool done = hibernated ? TextAt(resource, "/status/phase") == "Hibernated"
                                 : resources::IsTrue(resource, "Ready");
    if (At(resource, "/status/observedGeneration") == At(resource, "/metadata/generation")) {
      if (done) break;
      progress.Waiting(TextAt(resources::ConditionOf(resource, "Ready"), "/message"));
    } else {
      progress.AwaitingOperator();
    }
    if (options.timeout && progress.elapsed() >= *options.timeout) {
      return absl::DeadlineExceededError("--timeout has passed, and the operator goes on");
    }
    kube::Sleep(kFollowInterval, session.stop);
    QUORATE_ASSIGN_OR_RETURN(resource, session.Resource());
  }
  return Print(
      fmt::format("{} is {}\n", session.cluster.name, hibernated ? "hibernated" : "ready"));
}

}  // namespace

absl::Status Hibernate(const Session& session, const Options& options) {
  QUORATE_RETURN_IF_ERROR(
      Warn(session, options,
           "Its members stop, and it serves no client until you wake it. Its data stays.\n"));
  return SetHibernated(session, options, true);
}

absl::Status Wake(const Session& session, const Options& options) {
  return SetHibernated(session, options, false);
}

absl::Status Compact(const Session& session, const Options& options) {
  pb::CompactionRequest request;
  if (options.revision) {
    QUORATE_ASSIGN_OR_RETURN(const int64_t revision, ParseRevision(*options.revision));
    request.set_revision(revision);
  }
  return RunShared(session, options, [&](const commands::Context& context) -> absl::Status {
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
