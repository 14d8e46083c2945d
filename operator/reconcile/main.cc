// quorate-operator: runs in a pod, and serves the QuorateClusters of all namespaces.
#include <CLI/CLI.hpp>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include "member/base/log.h"
#include "member/base/version.h"
#include "operator/kube/config.h"
#include "operator/reconcile/operator.h"

namespace quorate::reconcile {
namespace {

void AddFlags(CLI::App& app, Settings& settings) {
  app.set_version_flag("--version", fmt::format("quorate-operator {}", Version()));
  app.add_option("--member-image", settings.member_image, "For clusters that name no image")
      ->required();
  app.add_option("--pod-name", settings.pod_name, "This pod's name, for the Lease and for Events")
      ->envname("HOSTNAME")
      ->required();
  app.add_option("--cluster-domain", settings.domain,
                 "Kubernetes' DNS domain; by default it is read from /etc/resolv.conf");
  const auto add_seconds = [&](const char* name, auto& duration, const char* help) {
    const auto set = [&duration](int seconds) { duration = std::chrono::seconds(seconds); };
    app.add_option_function<int>(name, set, help)->check(CLI::PositiveNumber);
  };
  add_seconds("--lease-seconds", settings.timings.lease, "How long a silent leader is waited for");
  add_seconds("--renew-deadline-seconds", settings.timings.renew_deadline,
              "How long a leader acts after its last renewal");
  add_seconds("--retry-seconds", settings.timings.retry, "The time between renewals");
}

std::string ReadResolvConf() {
  std::ostringstream text;
  text << std::ifstream("/etc/resolv.conf").rdbuf();
  return text.str();
}

absl::Status Run(Settings settings) {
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
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  QUORATE_ASSIGN_OR_RETURN(const kube::Config config, kube::InClusterConfig());
  QUORATE_ASSIGN_OR_RETURN(const auto http, kube::Connect(config));
  // The name is fixed, so that two releases in one namespace do not both act.
  settings.lease = {config.own_namespace, "quorate-operator"};
  if (settings.domain.empty()) {
    QUORATE_ASSIGN_OR_RETURN(settings.domain, FindDomain(ReadResolvConf(), config.own_namespace));
  }

  LogInfo("operator starting version={} domain={} member_image={}", Version(), settings.domain,
          settings.member_image);
  const std::jthread thread(
      [&](const std::stop_token& stop) { RunOperator(kube::Client(http), settings, stop); });
  int signal = 0;
  sigwait(&signals, &signal);
  LogInfo("operator stopping signal={}", signal);
  return absl::OkStatus();
}

}  // namespace
}  // namespace quorate::reconcile

int main(int argc, char** argv) {
  CLI::App app("The Kubernetes operator for Quorate clusters.", "quorate-operator");
  quorate::reconcile::Settings settings;
  quorate::reconcile::AddFlags(app, settings);
  CLI11_PARSE(app, argc, argv);
  const absl::Status status = quorate::reconcile::Run(settings);
  if (status.ok()) return 0;
  fmt::print(stderr, "quorate-operator: {}\n", quorate::Message(status));
  return 1;
}
