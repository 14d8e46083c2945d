// quorate-operator: serves the QuorateClusters of all namespaces, or of one.
#include <google/protobuf/stubs/logging.h>
#include <malloc.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include "member/common/base/command_words.h"
#include "member/common/base/log.h"
#include "member/common/base/log_output.h"
#include "member/common/base/version.h"
#include "operator/kube/config.h"
#include "operator/main/crds.h"
#include "operator/main/operator.h"
#include "operator/main/out_of_cluster.h"

namespace quorate::main {
namespace {

std::string HostName() {
  char name[HOST_NAME_MAX + 1] = {};
  gethostname(name, HOST_NAME_MAX);
  return name;
}

void AddFlags(CLI::App& app, OutOfCluster& out_of_cluster) {
  app.add_option("--kubeconfig", out_of_cluster.kubeconfig,
                 "Run outside a pod, through kubectl; the variable KUBECONFIG does the same");
  app.add_option("--context", out_of_cluster.context,
                 "The kubeconfig's context, if not the current one");
  app.add_option("--lease-namespace", out_of_cluster.lease_namespace,
                 "Where the Lease is, outside a pod")
      ->capture_default_str();
}

void AddFlags(CLI::App& app, Settings& settings) {
  app.set_version_flag("--version", fmt::format("quorate-operator {}", Version()));
  app.add_option("--member-image", settings.member_image, "For clusters that name no image")
      ->required();
  app.add_option("--pod-name", settings.pod_name, "This pod's name, for the Lease and for Events")
      ->envname("HOSTNAME")
      ->default_val(HostName());
  app.add_option("--cluster-domain", settings.domain,
                 "Kubernetes' DNS domain; by default it is read from /etc/resolv.conf");
  app.add_option("--member-pull-secret", settings.pull_secrets,
                 "A Secret for pulling images, in each cluster's namespace; may be repeated");
  app.add_flag(
      "--trust-requesters", settings.requesters_verified,
      "The admission policy is installed, and checks who an operation says has asked for it");
  app.add_option("--watch-namespace", settings.watch_namespace,
                 "The only namespace to serve; by default all are");
  app.add_option("--listen-metrics-url", settings.metrics_url,
                 "Where to serve /metrics, /livez and /readyz, such as http://0.0.0.0:8080");
  const auto add_seconds = [&](const char* name, auto& duration, const char* help) {
    const auto set = [&duration](int seconds) { duration = std::chrono::seconds(seconds); };
    app.add_option_function<int>(name, set, help)->check(CLI::PositiveNumber);
  };
  add_seconds("--lease-seconds", settings.timings.lease,
              "How long to wait for a leader that has stopped renewing the Lease");
  add_seconds("--renew-deadline-seconds", settings.timings.renew_deadline,
              "How long a leader acts after its last renewal");
  add_seconds("--retry-seconds", settings.timings.retry, "The time between renewals");
}

void AddApplyCommand(CLI::App& app, std::string& file) {
  app.add_subcommand("apply-crds", "Creates or updates the CRDs, for the chart, and exits")
      ->preparse_callback([&app](size_t) { app.get_option("--member-image")->required(false); })
      ->add_option("file", file, "A JSON array of CustomResourceDefinitions")
      ->required()
      ->check(CLI::ExistingFile);
}

absl::Status ApplyFile(const std::string& path) {
  QUORATE_ASSIGN_OR_RETURN(const kube::Config config, kube::InClusterConfig());
  QUORATE_ASSIGN_OR_RETURN(const auto http, kube::Connect(config));
  std::ifstream file(path);
  return ApplyCrds(kube::Client(http), file);
}

absl::StatusOr<std::optional<net::Socket>> ListenForMetrics(const std::string& text) {
  if (text.empty()) return std::nullopt;
  QUORATE_ASSIGN_OR_RETURN(const net::Url url, net::Url::Parse(text));
  if (url.tls) return absl::InvalidArgumentError("--listen-metrics-url has no TLS; write http://");
  QUORATE_ASSIGN_OR_RETURN(net::Socket socket, net::Socket::Bind(url));
  QUORATE_RETURN_IF_ERROR(socket.Listen());
  return socket;
}

std::string ReadResolvConf() {
  std::ostringstream text;
  text << std::ifstream("/etc/resolv.conf").rdbuf();
  return text.str();
}

absl::StatusOr<std::shared_ptr<kube::Http>> ConnectFromPod(Settings& settings) {
  QUORATE_ASSIGN_OR_RETURN(const kube::Config config, kube::InClusterConfig());
  settings.lease.ns = config.own_namespace;
  if (settings.domain.empty()) {
    QUORATE_ASSIGN_OR_RETURN(settings.domain, FindDomain(ReadResolvConf(), config.own_namespace));
  }
  return kube::Connect(config);
}

absl::Status Run(Settings settings, const OutOfCluster& out_of_cluster) {
  const kube::ElectionTimings& timings = settings.timings;
  if (timings.retry >= timings.renew_deadline || timings.renew_deadline >= timings.lease) {
    return absl::InvalidArgumentError(
        "the timings are out of order; choose --retry-seconds < --renew-deadline-seconds < "
        "--lease-seconds");
  }
  // Blocked before any thread starts, so that they all inherit it and only sigwait sees these.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGCHLD);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  QUORATE_RETURN_IF_ERROR(SetLogOutput(LogFormat::kConsole, {"stderr"}));
  // Protobuf would write to standard error itself, and wait for its reader.
  google::protobuf::SetLogHandler(nullptr);

  std::shared_ptr<kube::KubectlProxy> kubectl;
  std::shared_ptr<kube::Http> http;
  if (out_of_cluster.IsRequested()) {
    QUORATE_ASSIGN_OR_RETURN(http = kubectl, ConnectOutOfCluster(out_of_cluster, settings));
  } else {
    QUORATE_ASSIGN_OR_RETURN(http, ConnectFromPod(settings));
  }
  // The Lease is named after the watched namespace, so that two releases that serve the same
  // clusters never both act.
  settings.lease.name = "quorate-operator";
  if (!settings.watch_namespace.empty()) settings.lease.name += "-" + settings.watch_namespace;
  QUORATE_ASSIGN_OR_RETURN(auto metrics, ListenForMetrics(settings.metrics_url));

  LogInfo("operator starting version={} domain={} member_image={}", Version(), settings.domain,
          settings.member_image);
  const std::jthread thread([&](const std::stop_token& stop) {
    RunOperator(kube::Client(http), settings, stop, std::move(metrics));
  });
  int signal = 0;
  while (sigwait(&signals, &signal) == 0 && signal == SIGCHLD) {
    if (kubectl != nullptr && !kubectl->IsRunning()) {
      return absl::UnavailableError("kubectl proxy has ended; start the operator again");
    }
  }
  LogInfo("operator stopping signal={}", signal);
  return absl::OkStatus();
}

}  // namespace
}  // namespace quorate::main

int main(int argc, char** argv) {
  // Each of hundreds of threads would otherwise keep its own free memory.
  mallopt(M_ARENA_MAX, 1);
  CLI::App app("The Kubernetes operator for Quorate clusters.", "quorate-operator");
  quorate::main::Settings settings;
  quorate::main::AddFlags(app, settings);
  quorate::main::OutOfCluster out_of_cluster;
  quorate::main::AddFlags(app, out_of_cluster);
  std::string definitions;
  quorate::main::AddApplyCommand(app, definitions);
  try {
    app.parse(quorate::ForParser({argv + 1, argv + argc}));
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }
  const absl::Status status = !definitions.empty() ? quorate::main::ApplyFile(definitions)
                                                   : quorate::main::Run(settings, out_of_cluster);
  if (status.ok()) return 0;
  quorate::WriteFatalMessage(fmt::format("quorate-operator: {}\n", quorate::Message(status)));
  return 1;
}
