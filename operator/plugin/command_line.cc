#include "operator/plugin/command_line.h"

#include <absl/time/time.h>

#include <CLI/CLI.hpp>

#include "member/common/base/command_words.h"
#include "member/common/base/version.h"
#include "member/common/reports/diagnosis_flags.h"
#include "operator/plugin/completion.h"
#include "operator/plugin/diagnose.h"
#include "operator/plugin/etcdctl.h"
#include "operator/plugin/examples.h"
#include "operator/plugin/logs.h"
#include "operator/plugin/maintain.h"
#include "operator/plugin/report.h"
#include "operator/plugin/show.h"
#include "operator/plugin/submit.h"
#include "operator/plugin/terminal.h"

namespace quorate::plugin {
namespace {

constexpr int kUsageError = 2;

// Returns the exit code.
using Command = std::function<absl::StatusOr<int>(const Session&, const Options&)>;

Command ZeroIfOk(std::function<absl::Status(const Session&, const Options&)> run) {
  return [run](const Session& session, const Options& options) -> absl::StatusOr<int> {
    QUORATE_RETURN_IF_ERROR(run(session, options));
    return 0;
  };
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", fmt::format("kubectl-quorate {}", Version()));
    app_.require_subcommand(0, 1);
    app_.fallthrough();
    app_.footer("Every command takes these options, and has a --help of its own.");
    AddKubectlFlags();
    AddReadingCommands();
    AddDiagnosingCommands();
    AddSharedCommands();
    AddChangingCommands();
    AddMaintenanceCommands();
    AddFollowCommands();
  }

  // Returns an exit code if there is nothing to run.
  std::optional<int> Parse(std::span<const std::string> words) {
    options_.now = SystemClock().Wall();
    auto dashes = std::ranges::find(words, "--");
    // For other commands, the dashes come before a key that starts with a dash.
    if (std::find(words.begin(), dashes, "etcdctl") == dashes) dashes = words.end();
    if (dashes != words.end()) options_.etcdctl_arguments.assign(dashes + 1, words.end());
    try {
      app_.parse(ForParser({words.begin(), dashes}));
      if (!command_) throw CLI::CallForHelp();
      if (app_.got_subcommand("etcdctl") == options_.etcdctl_arguments.empty()) {
        throw CLI::ValidationError("etcdctl takes its arguments after --");
      }
    } catch (const CLI::ParseError& error) {
      if (app_.exit(error) == 0) return 0;
      if (app_.got_subcommand("etcdctl"))
        PrintToStderr("Example: kubectl quorate etcdctl demo -- get key\n");
      return kUsageError;
    }
    return std::nullopt;
  }

  absl::StatusOr<int> Run(const std::stop_token& stop) const {
    if (options_.all_namespaces) {
      QUORATE_ASSIGN_OR_RETURN(const Session session, Session::Connect(options_, stop));
      return ShowAllClusters(session, options_);
    }
    QUORATE_ASSIGN_OR_RETURN(const Session session, Session::Open(options_, stop));
    return command_(session, options_);
  }

  const CLI::App& app() const { return app_; }

 private:
  // CLI11 would treat an empty value as an absent option.
  static CLI::Option* AddText(CLI::App* app, const char* name, std::optional<std::string>& text,
                              const char* help) {
    return app->add_option_function<std::string>(
        name, [&text](const std::string& value) { text = value; }, help);
  }

  template <typename Target>
  static void AddDuration(CLI::App* app, const char* name, Target& target, const char* help) {
    const auto set = [name, &target](const std::string& text) {
      absl::Duration duration;
      if (!absl::ParseDuration(text, &duration) || duration <= absl::ZeroDuration() ||
          duration > absl::Hours(24 * 365)) {
        throw CLI::ValidationError(name, "write a duration with its unit, such as 30s or 5m");
      }
      target = absl::ToChronoNanoseconds(duration);
    };
    app->add_option_function<std::string>(name, set, help)->type_name("DURATION");
  }

  void AddKubectlFlags() {
    app_.add_option("-n,--namespace", options_.ns, "By default the context's namespace")
        ->take_last();
    for (const std::string flag :
         {"--kubeconfig", "--context", "--cluster", "--user", "--as", "--as-group", "--as-uid",
          "--server", "--token", "--certificate-authority", "--client-certificate", "--client-key",
          "--tls-server-name"}) {
      const auto pass_on = [this, flag](const std::vector<std::string>& values) {
        for (const std::string& value : values)
          options_.kubectl.flags.push_back(flag + "=" + value);
      };
      app_.add_option_function<std::vector<std::string>>(flag, pass_on, "Same as in kubectl")
          ->allow_extra_args(false);
    }
    app_.add_flag_callback(
        "--insecure-skip-tls-verify",
        [this] { options_.kubectl.flags.emplace_back("--insecure-skip-tls-verify"); },
        "Same as in kubectl");
  }

  CLI::App* Add(const char* name, const char* help, const Command& command,
                CLI::App* parent = nullptr) {
    CLI::App* app = (parent != nullptr ? *parent : app_).add_subcommand(name, help);
    app->footer(ExamplesOf(parent != nullptr ? parent->get_name() + " " + name : name) +
                "It also takes -n, --context and kubectl's other flags: kubectl quorate --help");
    app->callback([this, command] { command_ = command; });
    AddText(app, "CLUSTER", options_.cluster, "The QuorateCluster's name");
    return app;
  }

  void AddOutput(CLI::App* app) {
    app->add_option_function<std::string>(
           "-o,--output", [this](const std::string&) { options_.json = true; },
           "Print JSON instead of text")
        ->check(CLI::IsMember({"json"}));
  }

  void AddMemberTimeout(CLI::App* app) {
    AddDuration(app, "--member-timeout", options_.member_timeout,
                "How long to wait for a member; 10s by default");
  }

  void AddReadingCommands() {
    CLI::App* status =
        Add("status", "Show each member's own view, and the operation in progress", ShowStatus);
    CLI::Option* watch = status->add_flag("-w,--watch", options_.watch, "Keep updating the status");
    status->add_flag("-v,--verbose", options_.verbose,
                     "Add each member's term, indexes and voters");
    status->add_flag("-A,--all-namespaces", options_.all_namespaces, "List all clusters instead")
        ->excludes(watch, status->get_option("CLUSTER"));
    AddOutput(status);
    AddMemberTimeout(status);

    AddOutput(Add("history", "List past operations, with their steps", ZeroIfOk(ShowHistory)));

    AddOutput(Add("backups", "List what can be restored, and the snapshots that were asked for",
                  ZeroIfOk(ShowBackups)));

    CLI::App* logs = Add("logs", "Print the members' logs", ZeroIfOk(ShowLogs));
    logs->add_option("MEMBER", options_.member, "By default all members");
    logs->add_flag("-f,--follow", options_.follow_logs, "Keep printing");
    logs->add_flag("-p,--previous", options_.previous_logs, "The log from before the last restart");
    logs->add_option("--tail", options_.tail_lines, "Only so many lines of each member");

    CLI::App* etcdctl = Add("etcdctl", "Run etcdctl with the arguments after --", RunEtcdctl);
    etcdctl
        ->add_option("--member", options_.endpoint_members,
                     "The member to talk to, by default the leader; may be repeated")
        ->allow_extra_args(false);
    AddText(etcdctl, "--secret", options_.secret, "The Secret to log in with; by default root's");
    AddMemberTimeout(etcdctl);

    CLI::App* report =
        Add("report", "Write a support bundle, without data or secrets", ZeroIfOk(WriteReport));
    report->add_option("--file", options_.file, "The .tar.gz to create");
    AddMemberTimeout(report);
  }

  void AddDiagnosingCommands() {
    CLI::App* top = Add("top", reports::kTopHelp, ZeroIfOk(ShowTop));
    reports::AddTopFlags(*top, options_.top);
    CLI::App* usage = Add("usage", reports::kUsageHelp, ZeroIfOk(ShowUsage));
    reports::AddUsageFlags(*usage, options_.usage);
    for (CLI::App* app : {top, usage}) {
      AddOutput(app);
      AddMemberTimeout(app);
    }
  }

  template <typename Own>
  CLI::App& AddShared(const char* name, const char* help, const Own& own,
                      absl::Status (*run)(const commands::Context&, const Own&),
                      CLI::App* parent = nullptr) {
    const auto command = [&own, run](const Session& session, const Options& options) {
      return RunShared(session, options, [&](const auto& context) { return run(context, own); });
    };
    CLI::App* app = Add(name, help, ZeroIfOk(command), parent);
    AddOutput(app);
    AddMemberTimeout(app);
    return *app;
  }

  void AddSharedCommands() {
    using namespace commands;
    CLI::App& log = AddShared("log", kLogHelp, options_.log, ShowLog);
    CLI::App& undelete = AddShared("undelete", kUndeleteHelp, options_.undelete, Undelete);
    for (CLI::App* app : {&log, &undelete}) app->get_option("CLUSTER")->required();
    AddLogFlags(log, options_.log);
    AddUndeleteFlags(undelete, options_.undelete);
    CLI::App* quota = app_.add_subcommand("quota", kQuotaHelp);
    quota->require_subcommand(1);
    for (const auto& [verb, name, help] : kQuotaVerbs) {
      AddQuotaFlags(AddShared(name, help, options_.quota, RunQuota, quota), verb, options_.quota);
    }
  }

  CLI::App* AddChange(const char* name, const char* help, BuildRequest build_request,
                      CLI::App* parent = nullptr) {
    const auto submit = [build_request](const Session& session, const Options& options) {
      return Submit(session, options, build_request);
    };
    return AddWaiting(AddConfirmed(name, help, ZeroIfOk(submit), parent));
  }

  CLI::App* AddConfirmed(const char* name, const char* help, const Command& command,
                         CLI::App* parent = nullptr) {
    CLI::App* app = Add(name, help, command, parent);
    app->get_option("CLUSTER")->required();
    app->add_flag("-y,--yes", options_.yes, "Do not ask for confirmation");
    return app;
  }

  CLI::App* AddWaiting(CLI::App* app) {
    app->add_flag("--wait", options_.wait, "With --wait=false, return once the request is created");
    AddDuration(app, "--timeout", options_.timeout, "How long to wait; by default, no limit");
    return app;
  }

  void AddChangingCommands() {
    AddChange("backup", "Upload a full snapshot to the backup archive now", BackupRequest)
        ->get_option("CLUSTER")
        ->required(false);

    CLI::App* restore =
        AddChange("restore", "Point-in-time restore from the backup archive", RestoreRequest);
    AddText(restore, "--revision", options_.revision, "The last revision to keep")
        ->excludes(AddText(restore, "--time", options_.time,
                           "Such as 2027-01-04T10:00:00Z or -10m; with neither, the newest point"));
    AddText(restore, "--timeline", options_.timeline,
            "The timeline to restore; by default the cluster's own");
    CLI::App* recover = AddChange(
        "recover", "Bootstrap a cluster again after permanent quorum loss", RecoverRequest);
    for (CLI::App* app : {restore, recover}) {
      AddText(app, "--cluster-id", options_.cluster_id, "Refuse if the cluster has another id");
    }

    for (CLI::App* app :
         {AddChange("replace", "Replace a member with a new one", ReplaceRequest),
          AddChange("move-leader", "Make a member the leader", MoveLeaderRequest)}) {
      app->add_option("MEMBER", options_.member, "Such as demo-2")->required();
    }
    AddChange("restart", "Rolling restart: one member at a time, the leader last", RestartRequest);
  }

  void AddMaintenanceCommands() {
    AddChange("rotate", "Replace the CAs, or root's password", RotateRequest)
        ->add_option("WHAT", options_.rotated, "ca or root-password")
        ->required()
        ->check(CLI::IsMember({"ca", "root-password"}));
    AddWaiting(
        AddConfirmed("hibernate", "Stop the members, and keep their data", ZeroIfOk(Hibernate)));
    AddWaiting(AddConfirmed("wake", "Start a hibernated cluster", ZeroIfOk(Wake)));
    CLI::App* compact =
        AddConfirmed("compact", "Drop old history, to free space", ZeroIfOk(Compact));
    AddText(compact, "--revision", options_.revision,
            "The oldest revision to keep; by default the newest");
    AddMemberTimeout(compact);
  }

  void AddFollowCommands() {
    CLI::App* follow = app_.add_subcommand("follow", "Show or promote a standby");
    follow->require_subcommand(1);
    CLI::App* status = Add("status", "Show the lag, the proof and the stragglers",
                           ZeroIfOk(ShowFollowing), follow);
    AddOutput(status);
    AddMemberTimeout(status);
    CLI::App* promote =
        AddChange("promote", "Fence the source, and make the standby take the writes",
                  PromoteRequest, follow);
    promote->add_flag("--force", options_.force,
                      "For a source that is gone. Its last writes may be lost");
    AddText(promote, "--cluster-id", options_.cluster_id, "Refuse if the cluster has another id");
  }

  CLI::App app_{"Inspects, backs up, restores and repairs Quorate clusters.", "kubectl quorate"};
  Options options_;
  Command command_;
};

}  // namespace

std::variant<int, Invocation> ParseCommandLine(std::span<const std::string> words) {
  const auto command_line = std::make_shared<CommandLine>();
  if (const std::optional<int> code = command_line->Parse(words)) return *code;
  return [command_line](const std::stop_token& stop) { return command_line->Run(stop); };
}

Invocation Completion(std::span<const std::string> words) {
  return [typed = std::vector(words.begin(), words.end())](
             const std::stop_token& stop) -> absl::StatusOr<int> {
    QUORATE_RETURN_IF_ERROR(Print(Complete(CommandLine().app(), typed, stop)));
    return 0;
  };
}

}  // namespace quorate::plugin
