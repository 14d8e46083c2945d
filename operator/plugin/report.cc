#include "operator/plugin/report.h"

#include <absl/strings/str_replace.h>

#include <cstdio>
#include <filesystem>
#include <future>
#include <set>

#include "member/common/base/disk.h"
#include "member/common/base/version.h"
#include "operator/model/names.h"
#include "operator/plugin/history.h"
#include "operator/plugin/inspector.h"
#include "operator/plugin/redact.h"
#include "operator/plugin/terminal.h"
#include "operator/resources/kinds.h"

namespace quorate::plugin {
namespace {

constexpr kube::Kind kCoreEvent{"v1", "Event", "events"};
constexpr char kOperatorSelector[] = "app.kubernetes.io/name=quorate-operator";
constexpr int kLogLines = 20'000;

// The report's files. All that goes in is redacted here.
class Bundle {
 public:
  void AddText(const std::string& file, const absl::StatusOr<std::string>& text) {
    if (text.ok()) {
      files_[file] = RedactUrlCredentials(*text);
    } else {
      files_["missing.txt"] +=
          RedactUrlCredentials(fmt::format("{}: {}\n", file, Message(text.status())));
      ++missing_;
    }
  }

  // Returns the objects, or null if they could not be read.
  Json AddObjects(std::string_view name, const absl::StatusOr<Json>& objects) {
    const std::string file = fmt::format("{}.json", name);
    if (objects.ok()) {
      AddText(file, JsonText(Redacted(*objects)));
    } else {
      AddText(file, objects.status());
    }
    return objects.value_or(Json());
  }

  // As a .tar.gz of one folder.
  absl::StatusOr<std::string> Pack(const std::string& folder, const std::stop_token& stop) const {
    QUORATE_ASSIGN_OR_RETURN(const auto scratch, kube::PrivateFolder::Create());
    const std::string path = scratch->path() + "/" + folder;
    QUORATE_RETURN_IF_ERROR(SystemDisk().CreateDirectory(path));
    for (const auto& [name, text] : files_) {
      QUORATE_RETURN_IF_ERROR(SystemDisk().Replace(path, name, text));
    }
    return kube::Process::Run({"tar", "-czf", "-", "-C", scratch->path(), folder}, stop);
  }

  int missing() const { return missing_; }

 private:
  std::map<std::string, std::string> files_;
  int missing_ = 0;
};

absl::StatusOr<std::string> Fetch(const Session& session, const std::string& target,
                                  Duration timeout) {
  return session.client.With({.timeout = timeout, .tries = 1, .stop = session.stop})
      .GetText(target);
}

// For each log of Quorate's own containers in `pods`: its file's name, and its path in the API.
std::map<std::string, std::string> LogsOf(const Json& pods) {
  std::map<std::string, std::string> logs;
  for (const Json& pod : pods) {
    const kube::Key key = kube::KeyOf(pod);
    for (const Json& container : At(pod, "/status/containerStatuses")) {
      const std::string name = TextAt(container, "/name");
      if (!IsOwnContainer(name)) continue;
      const std::string target =
          fmt::format("/api/v1/namespaces/{}/pods/{}/log?container={}&tailLines={}", key.ns,
                      key.name, name, kLogLines);
      logs[key.name + ".log"] = target;
      if (container.value("restartCount", 0) > 0) {
        logs[key.name + ".previous.log"] = target + "&previous=true";
      }
    }
  }
  return logs;
}

// Fetches the logs in parallel, because each log on a dead node takes the full timeout.
void AddLogs(const Session& session, Json pods, const Json& operators, Duration timeout,
             Bundle& bundle) {
  for (const Json& pod : operators) pods.push_back(pod);
  std::map<std::string, std::future<absl::StatusOr<std::string>>> fetches;
  for (const auto& [file, target] : LogsOf(pods)) {
    fetches[file] = std::async(std::launch::async, Fetch, std::cref(session), target, timeout);
  }
  const std::map<std::string, std::string> shared = LogsOf(operators);
  for (auto& [file, fetch] : fetches) {
    absl::StatusOr<std::string> log = fetch.get();
    if (log.ok() && shared.contains(file)) {
      log = LinesAbout(*log, {session.cluster.ns, session.cluster.name});
    }
    if (log.ok()) log = RedactRequests(*log);
    bundle.AddText(file, log);
  }
}

absl::StatusOr<Json> EventsOf(const Session& session) {
  QUORATE_ASSIGN_OR_RETURN(const Json all, session.List(kCoreEvent, {session.cluster.ns}));
  Json events = Json::array();
  for (const Json& event : all) {
    const std::string name = TextAt(event, "/involvedObject/name");
    if (name == session.cluster.name || model::MemberNumber(session.cluster, name) != 0) {
      events.push_back(event);
    }
  }
  return events;
}

absl::StatusOr<Json> NodesOf(const Session& session, const Json& pods) {
  std::set<std::string> names;
  for (const Json& pod : pods) names.insert(TextAt(pod, "/spec/nodeName"));
  names.erase("");
  Json nodes = Json::array();
  for (const std::string& name : names) {
    absl::StatusOr<Json> node = session.client.Get(kube::kNode, {"", name});
    if (absl::IsNotFound(node.status())) continue;
    QUORATE_RETURN_IF_ERROR(node.status());
    // The list of images reveals what else runs on the node.
    if (node->contains("status")) (*node)["status"].erase("images");
    nodes.push_back(*std::move(node));
  }
  return nodes;
}

// A user who cannot list all namespaces may still have an operator in their own namespace.
absl::StatusOr<Json> OperatorPods(const Session& session) {
  absl::StatusOr<Json> pods = session.List(kube::kPod, {"", kOperatorSelector});
  if (pods.ok()) return pods;
  absl::StatusOr<Json> local = session.List(kube::kPod, {session.cluster.ns, kOperatorSelector});
  return local.ok() && !local->empty() ? local : pods;
}

absl::StatusOr<Bundle> Gather(const Session& session, Duration timeout) {
  Bundle bundle;
  PrintToStderr("Asking the members\n");
  QUORATE_ASSIGN_OR_RETURN(const Inspection inspection, Inspector(session, timeout).Inspect());
  const Json status = StatusJson(inspection);
  bundle.AddText("status.json", JsonText(status));
  bundle.AddText("status.txt", StatusText(status, /*verbose=*/true));
  bundle.AddText("plugin-version.txt", fmt::format("{}\n", Version()));

  PrintToStderr("Reading objects and Events\n");
  bundle.AddText("kubernetes-version.json", Fetch(session, "/version", timeout));
  bundle.AddObjects("quoratecluster", inspection.resource);
  std::map<std::string_view, Json> found;
  for (const kube::Kind& kind : resources::kDependentKinds) {
    found[kind.name] = bundle.AddObjects(kind.plural, session.Attached(kind));
  }
  for (const kube::Kind& kind : {kube::kPod, kube::kPvc, kube::kService, kube::kConfigMap,
                                 kube::kSecret, kube::kDisruptionBudget}) {
    found[kind.name] = bundle.AddObjects(kind.plural, session.ClusterObjects(kind));
  }
  bundle.AddText("history.txt",
                 HistoryText(HistoryJson(inspection.resource, found[resources::kOperation.name],
                                         found[resources::kBackup.name])));
  bundle.AddObjects("events", EventsOf(session));
  bundle.AddObjects("nodes", NodesOf(session, found[kube::kPod.name]));
  const Json operators = bundle.AddObjects("operator-pods", OperatorPods(session));

  PrintToStderr("Reading logs\n");
  AddLogs(session, found[kube::kPod.name], operators, timeout, bundle);
  if (session.stop.stop_requested()) return absl::CancelledError("");
  return bundle;
}

absl::Status CannotWrite(const std::string& path, int error) {
  return absl::FailedPreconditionError(fmt::format("cannot write {}: {}; name another with --file",
                                                   path, std::generic_category().message(error)));
}

absl::Status WriteNewFile(const std::string& path, const std::string& bytes) {
  std::FILE* file = std::fopen(path.c_str(), "wx");
  if (file == nullptr) return CannotWrite(path, errno);
  const bool written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  if (std::fclose(file) == 0 && written) return absl::OkStatus();
  const int error = errno;
  std::remove(path.c_str());
  return CannotWrite(path, error);
}

}  // namespace

absl::Status WriteReport(const Session& session, const Options& options) {
  const std::string name = fmt::format("quorate-report-{}-{}", session.cluster.name,
                                       absl::StrReplaceAll(Now(), {{"-", ""}, {":", ""}}));
  const std::string path = options.file.empty() ? name + ".tar.gz" : options.file;
  if (std::error_code ignored; std::filesystem::exists(path, ignored)) {
    return CannotWrite(path, EEXIST);
  }
  QUORATE_ASSIGN_OR_RETURN(const Bundle bundle, Gather(session, options.member_timeout));
  QUORATE_ASSIGN_OR_RETURN(const std::string archive, bundle.Pack(name, session.stop));
  QUORATE_RETURN_IF_ERROR(WriteNewFile(path, archive));
  if (bundle.missing() > 0) {
    PrintToStderr(
        fmt::format("{} of the parts could not be read; missing.txt in the bundle says why\n",
                    bundle.missing()));
  }
  return Print(path + "\n");
}

}  // namespace quorate::plugin
