#include "operator/plugin/proposals.h"

#include <absl/strings/numbers.h>
#include <absl/time/time.h>

#include "member/common/base/quote.h"
#include "operator/model/names.h"
#include "operator/plugin/status.h"
#include "operator/resources/kinds.h"

namespace quorate::plugin {
namespace {

// It names the cluster id that the user was shown, so it cannot run on a later one.
absl::StatusOr<Proposal> NewOperation(const char* type, const char* verb, const Json& resource,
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
        "this one may have run already; nothing was changed",
        name, id, Quoted(*options.cluster_id)));
  }
  return Proposal{
      resources::kOperation, verb, {{"cluster", name}, {"type", type}, {"clusterID", id}}};
}

absl::StatusOr<Proposal> NewMemberOperation(const char* type, const char* verb,
                                            const Json& resource, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(Proposal proposal, NewOperation(type, verb, resource, options));
  QUORATE_RETURN_IF_ERROR(FindMember(resource, options.member).status());
  proposal.spec["member"] = options.member;
  return proposal;
}

absl::Status CheckHasArchive(const Json& resource) {
  if (!At(resource, "/spec/backup").is_null()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      fmt::format("{} has no archive, because spec.backup is not set", kube::KeyOf(resource).name));
}

absl::StatusOr<int64_t> ParseRevision(const std::string& text) {
  int64_t revision = 0;
  if (absl::SimpleAtoi(text, &revision) && revision > 0) return revision;
  return absl::InvalidArgumentError(
      fmt::format("--revision {} is not a revision; write a whole number from 1, in digits only",
                  Quoted(text)));
}

// A time with no zone is refused: the user's and the cluster's are often hours apart.
absl::StatusOr<std::string> ParseMoment(const std::string& text, WallTime now) {
  if (text.starts_with('-')) {
    const auto present = std::chrono::floor<std::chrono::milliseconds>(now);
    const std::optional<std::chrono::milliseconds> ago = model::ParseDuration(text.substr(1));
    if (ago && ago->count() > 0 && *ago < present.time_since_epoch())
      return model::WriteTime(present - *ago);
  }
  for (const char* format : {"%E4Y-%m-%d%ET%H:%M:%E*S %Ez", "%E4Y-%m-%d %H:%M:%E*S %Ez"}) {
    absl::Time time;
    if (absl::ParseTime(format, text, &time, nullptr) && time > absl::UnixEpoch() &&
        time < absl::InfiniteFuture()) {
      return absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", time, absl::UTCTimeZone());
    }
  }
  return absl::InvalidArgumentError(
      fmt::format("--time {} is not a time with a zone; write it as 2027-01-04T10:00:00Z or "
                  "2027-01-04T11:00:00+01:00, or count back from now, as in -10m or -2d",
                  Quoted(text)));
}

std::string WithFacts(const std::string& danger, const std::vector<Row>& facts) {
  return facts.empty() ? danger : danger + "\n" + Table(facts);
}

}  // namespace

absl::StatusOr<Json> FindMember(const Json& resource, const std::string& name) {
  Json names = Json::array();
  for (const Json& member : At(resource, "/status/members")) {
    if (TextAt(member, "/name") == name) return member;
    names.push_back(TextAt(member, "/name"));
  }
  return absl::NotFoundError(
      fmt::format("{} has no member {}; {}", kube::KeyOf(resource).name, Quoted(name),
                  names.empty() ? "it has none yet" : "name one of " + Shown(names, "")));
}

absl::StatusOr<Proposal> ProposeBackup(const Json& resource, const Options& /*options*/) {
  QUORATE_RETURN_IF_ERROR(CheckHasArchive(resource));
  return Proposal{resources::kBackup, "backup", {{"cluster", kube::KeyOf(resource).name}}};
}

absl::StatusOr<Proposal> ProposeRestore(const Json& resource, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(Proposal restore, NewOperation("Restore", "restore", resource, options));
  std::string point = "the newest point in the archive";
  if (options.revision) {
    QUORATE_ASSIGN_OR_RETURN(restore.spec["revision"], ParseRevision(*options.revision));
    point = "revision " + Shown(restore.spec, "/revision");
  }
  if (options.time) {
    QUORATE_ASSIGN_OR_RETURN(restore.spec["time"], ParseMoment(*options.time, options.now));
    point = Shown(restore.spec, "/time");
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
  restore.danger = WithFacts(
      fmt::format("All its data goes back to {}, and every later write is undone.\n"
                  "Once the point is found, clients can read but not write until the restore\n"
                  "ends. The present disks are kept.\n",
                  point),
      WindowRows(At(resource, "/status")));
  return restore;
}

absl::StatusOr<Proposal> ProposeRecover(const Json& resource, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(Proposal recover,
                           NewOperation("RecoverQuorum", "recover", resource, options));
  recover.needs_lost_quorum = true;
  recover.danger = WithFacts(
      "It is founded anew on the newest data among the survivors and the archive.\n"
      "Writes that only the other members hold are lost, even if those come back.\n",
      RecoveryRows(At(resource, "/status")));
  return recover;
}

absl::StatusOr<Proposal> ProposeReplace(const Json& resource, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(Proposal replace,
                           NewMemberOperation("ReplaceMember", "replace", resource, options));
  replace.danger = fmt::format(
      "A new member takes the place of {0}. Once the cluster is whole again,\n"
      "the volume claim of {0} is deleted, unless it has the label quorate.io/kept.\n",
      options.member);
  return replace;
}

absl::StatusOr<Proposal> ProposeMoveLeader(const Json& resource, const Options& options) {
  return NewMemberOperation("MoveLeader", "move-leader", resource, options);
}

absl::StatusOr<Proposal> ProposeRestart(const Json& resource, const Options& options) {
  return NewOperation("Restart", "restart", resource, options);
}

}  // namespace quorate::plugin
