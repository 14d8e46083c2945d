#include "operator/plugin/diagnose.h"

#include <future>

#include "member/common/client/diagnosis_methods.h"
#include "member/common/reports/usage.h"
#include "operator/plugin/inspector.h"
#include "operator/plugin/terminal.h"

namespace quorate::plugin {
namespace {

template <typename Response>
absl::StatusOr<Response> AwaitCall(const Session& session,
                                   std::future<absl::StatusOr<Response>> call) {
  while (call.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready) {
    if (session.stop.stop_requested()) return absl::CancelledError("");
  }
  absl::StatusOr<Response> response = call.get();
  if (!absl::IsUnimplemented(response.status())) return response;
  return absl::FailedPreconditionError("this needs members of Quorate 0.2 or later");
}

absl::StatusOr<reports::TopResponses> AskForTop(const Session& session, const Options& options,
                                                Inspector& inspector) {
  QUORATE_ASSIGN_OR_RETURN(const Inspection inspection, inspector.Inspect());
  reports::TopResponses responses;
  std::map<std::string, std::future<absl::StatusOr<admin::v1::TopResponse>>> calls;
  for (const auto& [name, member] : inspection.members) {
    if (member.response.ok()) {
      calls[name] = inspector.ConnectionTo(name).Start(client::kTop, options.top.Request(),
                                                       options.member_timeout);
    } else {
      responses[name] = member.response.status();
    }
  }
  for (auto& [name, call] : calls) responses[name] = AwaitCall(session, std::move(call));
  if (session.stop.stop_requested()) return absl::CancelledError("");
  const auto answered = [](const auto& entry) { return entry.second.ok(); };
  if (options.top.watch || std::ranges::any_of(responses, answered)) return responses;
  QUORATE_ASSIGN_OR_RETURN(const std::string member, NewestServing(session, inspection));
  return responses[member].status();
}

}  // namespace

absl::Status ShowTop(const Session& session, const Options& options) {
  Inspector inspector(session, options.member_timeout);
  const bool redraws = options.top.watch && !options.json && OutputIsTerminal();
  while (!session.stop.stop_requested()) {
    const absl::StatusOr<reports::TopResponses> responses = AskForTop(session, options, inspector);
    if (options.top.watch && absl::IsUnavailable(responses.status())) {
      PrintToStderr(fmt::format("{} will try again: {}\n", Now(), Message(responses.status())));
    } else {
      QUORATE_RETURN_IF_ERROR(responses.status());
      const std::string text = options.json ? reports::TopAsJson(*responses, options.top)
                                            : reports::TopAsText(*responses, options.top);
      QUORATE_RETURN_IF_ERROR(redraws ? Redraw(text) : Print(text));
    }
    if (!options.top.watch) return absl::OkStatus();
    kube::Sleep(reports::kTopInterval, session.stop);
  }
  return absl::CancelledError("");
}

absl::Status ShowUsage(const Session& session, const Options& options) {
  Inspector inspector(session, options.member_timeout);
  QUORATE_ASSIGN_OR_RETURN(const Inspection inspection, inspector.Inspect());
  QUORATE_ASSIGN_OR_RETURN(const std::string member, NewestServing(session, inspection));
  QUORATE_ASSIGN_OR_RETURN(
      const admin::v1::UsageResponse usage,
      AwaitCall(session, inspector.ConnectionTo(member).Start(client::kUsage, options.usage,
                                                              client::kUsageDeadline)));
  return Print(options.json ? reports::UsageAsJson(usage) : reports::UsageAsText(usage));
}

absl::Status RunShared(const Session& session, const Options& options,
                       const std::function<absl::Status(const commands::Context&)>& run) {
  Inspector inspector(session, options.member_timeout);
  QUORATE_ASSIGN_OR_RETURN(const Inspection inspection, inspector.Inspect());
  QUORATE_ASSIGN_OR_RETURN(std::string member, NewestServing(session, inspection));
  for (const auto& [name, other] : inspection.members) {
    const admin::v1::InspectResponse& newest = *inspection.members.at(member).response;
    if (other.response.ok() && other.response->cluster_id() == newest.cluster_id() &&
        other.response->member_id() == newest.leader()) {
      member = name;
    }
  }
  const auto call = [&](const char* path, const google::protobuf::Message& request,
                        google::protobuf::Message& response, Duration deadline) -> absl::Status {
    if (session.stop.stop_requested()) return absl::CancelledError("");
    QUORATE_ASSIGN_OR_RETURN(const std::string bytes,
                             AwaitCall(session, inspector.ConnectionTo(member).StartEncoded(
                                                    path, request.SerializeAsString(), deadline)));
    if (response.ParseFromString(bytes)) return absl::OkStatus();
    return absl::InternalError("the reply is not a " + response.GetTypeName());
  };
  return run({call, Print, PrintToStderr, options.json, options.now});
}

}  // namespace quorate::plugin
