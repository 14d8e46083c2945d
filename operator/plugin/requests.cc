#include "operator/plugin/requests.h"

#include <absl/strings/numbers.h>
#include <absl/time/time.h>

#include "member/common/base/quote.h"
#include "member/common/base/time_flag.h"
#include "operator/model/names.h"
#include "operator/plugin/status.h"
#include "operator/resources/kinds.h"

namespace quorate::plugin {
namespace {

// The operation names the cluster id that the user was shown, so it cannot run after the id has
// changed.
absl::StatusOr<Request> NewOperation(const char* type, const char* verb, const Json& resource,
                                     const Options& options) {
  const std::string name = kube::KeyOf(resource).name;
  const std::string id = TextAt(resource, "/status/clusterID");
  if (id.empty()) {
    return absl::FailedPreconditionError(fmt::format(
        "{} has no cluster id in its status yet; check that the operator is running", name));
  }
  if (options.cluster_id && *options.cluster_id != id) {
    return absl::FailedPreconditionError(fmt::format(
        "{} has the cluster id {}, not {}. Each recovery and restore changes the id, so "
        "this command may have run already; nothing was changed",
        name, id, Quoted(*options.cluster_id)));
  }
  return Request{
      resources::kOperation, verb, {{"cluster", name}, {"type", type}, {"clusterID", id}}};
}

absl::StatusOr<Request> NewMemberOperation(const char* type, const char* verb, const Json& resource,
                                           const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(Request request, NewOperation(type, verb, resource, options));
  QUORATE_RETURN_IF_ERROR(FindMember(resource, options.member).status());
  request.spec["member"] = options.member;
  return request;
}

absl::Status CheckHasArchive(const Json& resource) {
  if (!At(resource, "/spec/backup").is_null()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      fmt::format("{} has no archive, because spec.backup is not set", kube::KeyOf(resource).name));
}

std::string WithDetails(const std::string& warning, const std::vector<Row>& details) {
  return details.empty() ? warning : warning + "\n" + Table(details);
}

}  // namespace

absl::StatusOr<int64_t> ParseRevision(const std::string& text) {
  int64_t revision = 0;
  if (absl::SimpleAtoi(text, &revision) && revision > 0) return revision;
  return absl::InvalidArgumentError(
      fmt::format("--revision {} is not a revision; write a whole number from 1, in digits only",
                  Quoted(text)));
}

absl::StatusOr<Json> FindMember(const Json& resource, const std::string& name) {
  Json names = Json::array();
  for (const Json& member : At(resource, "/status/members")) {
    if (TextAt(member, "/name") == name) return member;
    names.push_back(TextAt(member, "/name"));
  }
  return absl::NotFoundError(
      fmt::format("{} has no member {}; {}", kube::KeyOf(resource).name, Quoted(name),
                  names.empty() ? "it has none yet" : "name one of " + FormatField(names, "")));
}

absl::StatusOr<Request> BackupRequest(const Json& resource, const Options& /*options*/) {
  QUORATE_RETURN_IF_ERROR(CheckHasArchive(resource));
  return Request{resources::kBackup, "backup", {{"cluster", kube::KeyOf(resource).name}}};
}

absl::StatusOr<Request> RestoreRequest(const Json& resource, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(Request restore, NewOperation("Restore", "restore", resource, options));
  std::string point = "the newest point in the archive";
  if (options.revision) {
    QUORATE_ASSIGN_OR_RETURN(restore.spec["revision"], ParseRevision(*options.revision));
    point = "revision " + FormatField(restore.spec, "/revision");
  }
  if (options.time) {
    QUORATE_ASSIGN_OR_RETURN(const absl::Time time, ParseTimeFlag(*options.time, options.now));
    restore.spec["time"] = absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", time, absl::UTCTimeZone());
    point = FormatField(restore.spec, "/time");
  }
  if (options.timeline) {
    if (options.timeline->empty()) {
      return absl::InvalidArgumentError(
          "--timeline is empty; write a timeline's name, as `quorate backup list` shows it");
    }
    restore.spec["timeline"] = *options.timeline;
    point += ", on timeline " + Quoted(*options.timeline);
  }
  QUORATE_RETURN_IF_ERROR(CheckHasArchive(resource));
  restore.warning = WithDetails(
      fmt::format("All its data goes back to {}, and every later write is undone.\n"
                  "Once the point is found, clients can read but not write until the restore\n"
                  "ends. The current PVCs are kept.\n",
                  point),
      WindowRows(At(resource, "/status")));
  return restore;
}

absl::StatusOr<Request> RecoverRequest(const Json& resource, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(Request recover,
                           NewOperation("RecoverQuorum", "recover", resource, options));
  recover.needs_lost_quorum = true;
  recover.warning = WithDetails(
      "The cluster is bootstrapped again from the newest data that survives,\n"
      "on a member or in the archive.\n"
      "Writes that only the other members hold are lost, even if those members return.\n",
      RecoveryRows(At(resource, "/status")));
  return recover;
}

absl::StatusOr<Request> ReplaceRequest(const Json& resource, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(Request replace,
                           NewMemberOperation("ReplaceMember", "replace", resource, options));
  replace.warning = fmt::format(
      "A new member takes the place of {0}. Once the cluster has all its voters again,\n"
      "the PVC of {0} is deleted, unless it has the label quorate.io/kept.\n",
      options.member);
  return replace;
}

absl::StatusOr<Request> MoveLeaderRequest(const Json& resource, const Options& options) {
  return NewMemberOperation("MoveLeader", "move-leader", resource, options);
}

absl::StatusOr<Request> PromoteRequest(const Json& resource, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(Request promote, NewOperation("Promote", "promote", resource, options));
  promote.warning = "Its source is fenced, and it takes the writes in the source's place.\n";
  if (!options.force) return promote;
  promote.spec["force"] = true;
  const std::string lag = FormatField(resource, "/status/follow/lagSeconds");
  promote.warning = fmt::format(
      "It takes the writes in its source's place, and lacks what it has not copied{}.\n"
      "The revision jumps, and watchers must list again.\n",
      lag.empty() ? "" : fmt::format(":\nthe source's writes of the last {} s or so", lag));
  return promote;
}

absl::StatusOr<Request> RestartRequest(const Json& resource, const Options& options) {
  return NewOperation("Restart", "restart", resource, options);
}

absl::StatusOr<Request> RotateRequest(const Json& resource, const Options& options) {
  const bool of_ca = options.rotated == "ca";
  QUORATE_ASSIGN_OR_RETURN(Request rotate, NewOperation(of_ca ? "RotateCA" : "RotateRootPassword",
                                                        "rotate", resource, options));
  rotate.warning =
      of_ca ? "Its CAs are replaced. A client that has not read its Secret again by the end\n"
              "of spec.tls.rotationGrace can no longer connect.\n"
            : "Root's present password stops working.\n";
  return rotate;
}

}  // namespace quorate::plugin
