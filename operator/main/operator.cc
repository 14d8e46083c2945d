#include "operator/main/operator.h"

#include <absl/strings/str_split.h>

#include "member/common/base/log.h"
#include "operator/kube/elector.h"
#include "operator/main/cluster_controller.h"
#include "operator/main/metrics_server.h"
#include "operator/main/workers.h"
#include "operator/resources/kinds.h"

namespace quorate::main {
namespace {

using namespace resources;

Workers::Start StartController(const Environment& environment, OperatorMetrics& operator_metrics) {
  return [&environment, &operator_metrics](const kube::Key& key, const std::string& uid,
                                           std::stop_token stop, std::function<void()> wake) {
    auto controller = std::make_shared<ClusterController>(environment, key, uid, std::move(stop),
                                                          std::move(wake));
    return [controller, key, &operator_metrics] {
      const reconcile::PassResult result = controller->Pass();
      operator_metrics.RecordPass(key, result.status.ok());
      return result.pause;
    };
  };
}

}  // namespace

void RunOperator(const kube::Client& direct, const Settings& settings, const std::stop_token& stop,
                 std::optional<net::Socket> metrics) {
  const SystemClock clock;
  const auto traffic = std::make_shared<kube::CountingHttp>(direct.http());
  const kube::Client client(traffic, direct.options());
  OperatorMetrics operator_metrics(clock);
  Workers workers;
  Wakeup wakeup;
  const io::Caches caches(client,
                          {.object_changed = [&](const kube::Key& key) { workers.Wake(key); },
                           .clusters_changed = [&] { wakeup.Notify(); },
                           .nodes_changed = [&] { workers.WakeAll(); }},
                          settings.watch_namespace);
  std::optional<MetricsServer> server;
  if (metrics) server.emplace(*std::move(metrics), operator_metrics, caches, *traffic);
  // A replica that cannot read Kubernetes must not take the Lease from one that can.
  if (!caches.WaitUntilSynced(stop)) return;

  // Lease renewals bypass the request counter, so that the counter shows no writes while idle.
  const kube::Elector elector(
      direct, clock,
      {.lease = settings.lease,
       .identity = fmt::format("{}_{:016x}", settings.pod_name, SystemRandom().Next()),
       .timings = settings.timings,
       .on_change = [&](bool) { wakeup.Notify(); }});
  kube::EventRecorder events(client, clock, "quorate.io/operator", settings.pod_name);
  client::Dispatcher dispatcher;
  const Environment environment{.client = client,
                                .caches = caches,
                                .events = events,
                                .dispatcher = dispatcher,
                                .clock = clock,
                                .may_act = [&] { return elector.StillLeader(); },
                                .defaults = {settings.member_image, settings.domain,
                                             settings.pull_secrets, settings.requesters_verified}};

  while (!stop.stop_requested()) {
    std::map<kube::Key, std::string> clusters;
    const bool leading = elector.StillLeader();
    if (leading) clusters = caches.Of(kCluster).Uids();
    operator_metrics.RecordMainLoop(leading, clusters);
    workers.Sync(clusters, StartController(environment, operator_metrics));
    wakeup.Sleep(std::chrono::seconds(1), stop);
  }
  workers.StopAll();
}

// The kubelet puts NAMESPACE.svc.DOMAIN first in the search list.
absl::StatusOr<std::string> FindDomain(std::string_view resolv_conf, std::string_view ns) {
  const std::string prefix = fmt::format("{}.svc.", ns);
  for (const absl::string_view each :
       absl::StrSplit(AbslView(resolv_conf), absl::ByAnyChar(" \t\r\n"))) {
    std::string_view word = StdView(each);
    if (word.ends_with('.')) word.remove_suffix(1);
    if (word.starts_with(prefix)) return std::string(word.substr(prefix.size()));
  }
  return absl::NotFoundError(fmt::format(
      "/etc/resolv.conf has no search domain {}DOMAIN; set the chart's value clusterDomain",
      prefix));
}

}  // namespace quorate::main
