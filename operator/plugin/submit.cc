#include "operator/plugin/submit.h"

#include <set>

#include "member/common/base/random.h"
#include "operator/model/request_json.h"
#include "operator/plugin/health.h"
#include "operator/plugin/history.h"
#include "operator/plugin/inspector.h"
#include "operator/plugin/terminal.h"

namespace quorate::plugin {
namespace {

constexpr Duration kFollowInterval = std::chrono::milliseconds(500);
// An operator that runs writes a status well within this.
constexpr Duration kSuspiciousSilence = std::chrono::seconds(10);

// Shows each step once, and what is waited for whenever that changes.
class Narrator {
 public:
  void Steps(const Json& steps) {
    for (const Json& step : steps) {
      if (told_.insert(step).second) Say(StepText(step));
    }
  }

  void Waiting(const std::string& message) {
    if (std::exchange(waiting_, message) != message && !message.empty()) Say("... " + message);
  }

  Duration elapsed() const { return SystemClock().Now() - start_; }

 private:
  void Say(const std::string& line) const {
    Tell(fmt::format("{:>5}s  {}\n", Milliseconds(elapsed()) / 1000, line));
  }

  const Instant start_ = SystemClock().Now();
  std::set<Json> told_;
  std::string waiting_;
};

// It still has the status that the schema gives it.
bool IsUnanswered(const Json& resource) {
  return TextAt(resource, "/status/phase") == "Pending" &&
         TextAt(resources::ConditionOf(resource, "Ready"), "/status") == "Unknown";
}

absl::Status Conclude(const std::string& title, const Json& resource) {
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
  const std::string goes_on =
      fmt::format("{} goes on; see it with: kubectl quorate history {} -n {}", title,
                  session.cluster.name, key.ns);
  Narrator narrator;
  while (true) {
    const absl::StatusOr<Json> resource = session.client.Get(kind, key);
    if (session.stop.stop_requested()) {
      Tell(fmt::format("\n{}\n", goes_on));
      return absl::CancelledError("");
    }
    if (absl::IsUnavailable(resource.status()) || absl::IsResourceExhausted(resource.status())) {
      narrator.Waiting(std::string(Message(resource.status())));
    } else if (!resource.ok()) {
      return absl::UnknownError(fmt::format("cannot follow {}, which goes on if it has begun: {}",
                                            title, Message(resource.status())));
    } else {
      narrator.Steps(At(*resource, "/status/steps"));
      if (model::ShowsOutcome(*resource)) return Conclude(title, *resource);
      if (!IsUnanswered(*resource)) {
        narrator.Waiting(TextAt(*resource, "/status/message"));
      } else if (narrator.elapsed() > kSuspiciousSilence) {
        narrator.Waiting("the operator has not answered; check that it is running");
      }
    }
    if (timeout && narrator.elapsed() >= *timeout) {
      return absl::DeadlineExceededError("--timeout has passed, and " + goes_on);
    }
    kube::Sleep(kFollowInterval, session.stop);
  }
}

absl::Status CheckQuorumIsLost(const Session& session, Duration member_timeout) {
  QUORATE_ASSIGN_OR_RETURN(const Sight sight, Inspector(session, member_timeout).Look());
  const Health health = HealthOf(sight);
  if (health.has_quorum()) {
    return absl::FailedPreconditionError(
        fmt::format("{} has a quorum, so there is nothing to recover; to go back in time, use "
                    "restore, and to be rid of one member, replace",
                    session.cluster.name));
  }
  if (health.status_is_stale || TextAt(sight.resource, "/status/phase") == "Healthy") {
    Tell(
        "The members do not confirm the operator's last report. Check that it is running: it "
        "does the work.\n");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Submit(const Session& session, const Options& options, Propose propose) {
  QUORATE_ASSIGN_OR_RETURN(const Json resource, session.Resource());
  QUORATE_ASSIGN_OR_RETURN(const Proposal proposal, propose(resource, options));
  if (proposal.needs_lost_quorum) {
    QUORATE_RETURN_IF_ERROR(CheckQuorumIsLost(session, options.member_timeout));
  }
  if (!proposal.danger.empty()) {
    Tell(fmt::format("This changes {}.\n{}\n", session.Title(), proposal.danger));
    if (!options.yes) QUORATE_RETURN_IF_ERROR(Confirm(session.cluster.name, session.stop));
  }

  // The name is ours to choose, so that it can be looked up if the answer is lost.
  const kube::Key key{session.cluster.ns, fmt::format("{}-{}-{:06x}", session.cluster.name,
                                                      proposal.verb, SystemRandom().Next() >> 40)};
  const std::string title = fmt::format("{} {}", proposal.kind.name, key.name);
  const Json object = {{"metadata", {{"namespace", key.ns}, {"name", key.name}}},
                       {"spec", proposal.spec}};
  const absl::Status created = session.client.Create(proposal.kind, object).status();
  if (absl::IsUnknown(created)) {
    return absl::UnknownError(
        fmt::format("{}; before you try again, look for {}", Message(created), title));
  }
  QUORATE_RETURN_IF_ERROR(created);
  QUORATE_RETURN_IF_ERROR(Print(title + " created\n"));
  if (At(resource, "/spec/paused") == true) {
    Tell("It waits for as long as spec.paused is true.\n");
    if (TextAt(proposal.spec, "/type") == "Restore") {
      Tell("A restore that has waited for longer than unreachableFor is refused.\n");
    }
  }
  if (!options.wait) return absl::OkStatus();
  return Follow(session, proposal.kind, key, title, options.timeout);
}

}  // namespace quorate::plugin
