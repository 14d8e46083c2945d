#include "operator/plugin/logs.h"

#include <fmt/format.h>

#include "member/common/base/quote.h"
#include "operator/model/names.h"
#include "operator/plugin/terminal.h"

namespace quorate::plugin {
namespace {

// By the pods and not by the status, which lacks a member that has never started.
absl::StatusOr<std::vector<std::string>> PodsToRead(const Session& session,
                                                    const std::string& wanted) {
  QUORATE_ASSIGN_OR_RETURN(const Json pods, session.ClusterObjects(kube::kPod));
  std::vector<std::string> names;
  for (const Json& pod : pods) {
    const std::string name = kube::KeyOf(pod).name;
    if (model::MemberNumber(session.cluster, name) == 0) continue;
    if (name == wanted) return std::vector{name};
    names.push_back(name);
  }
  if (names.empty()) return absl::NotFoundError(session.cluster.name + " has no pods");
  if (wanted.empty()) return names;
  return absl::NotFoundError(fmt::format("{} has no pod {}; name one of {}", session.cluster.name,
                                         Quoted(wanted), fmt::join(names, ", ")));
}

}  // namespace

absl::Status ShowLogs(const Session& session, const Options& options) {
  QUORATE_ASSIGN_OR_RETURN(const std::vector<std::string> pods,
                           PodsToRead(session, options.member));
  std::vector<std::unique_ptr<kube::Process>> readers;
  for (const std::string& pod : pods) {
    std::vector<std::string> command =
        session.kubectl.Command({"logs", "pod/" + pod, "--namespace=" + session.cluster.ns,
                                 fmt::format("--container={}", model::kMemberContainer),
                                 fmt::format("--prefix={}", options.member.empty()),
                                 fmt::format("--follow={}", options.follow_logs),
                                 fmt::format("--previous={}", options.previous_logs),
                                 fmt::format("--tail={}", options.tail_lines)});
    QUORATE_ASSIGN_OR_RETURN(
        readers.emplace_back(),
        kube::Process::Start(std::move(command), kube::Process::Mode::kForeground));
    if (!options.follow_logs) QUORATE_RETURN_IF_ERROR(readers.back()->Wait(session.stop).status());
  }
  std::vector<std::string> failed;
  for (size_t i = 0; i < pods.size(); ++i) {
    QUORATE_ASSIGN_OR_RETURN(const int code, readers[i]->Wait(session.stop));
    if (code != 0) failed.push_back(pods[i]);
  }
  if (session.stop.stop_requested()) return absl::CancelledError("");
  const std::string message = fmt::format("cannot read the log of {}", fmt::join(failed, ", "));
  if (failed.size() == pods.size()) return absl::UnavailableError(message);
  if (!failed.empty()) PrintToStderr(message + "\n");
  return absl::OkStatus();
}

}  // namespace quorate::plugin
