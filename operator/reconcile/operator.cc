#include "operator/reconcile/operator.h"

#include <absl/strings/str_split.h>

#include "member/common/base/log.h"
#include "operator/kube/elector.h"
#include "operator/reconcile/metrics_server.h"
#include "operator/reconcile/reconciler.h"
#include "operator/reconcile/workers.h"

namespace quorate::reconcile {
namespace {

Workers::Start StartReconciler(const Environment& environment, Vitals& vitals) {
  return [&environment, &vitals](const kube::Key& key, const std::string& uid, std::stop_token stop,
                                 std::function<void()> wake) {
    auto reconciler =
        std::make_shared<Reconciler>(environment, key, uid, std::move(stop), std::move(wake));
    return [reconciler, key, &vitals] {
      const Duration pause = reconciler->Pass();
      vitals.Passed(key, reconciler->succeeded());
      return pause;
    };
  };
}

}  // namespace

void RunOperator(const kube::Client& direct, const Settings& settings, const std::stop_token& stop,
                 std::optional<net::Socket> metrics) {
  const SystemClock clock;
  const auto traffic = std::make_shared<kube::CountingHttp>(direct.http());
  const kube::Client client(traffic, direct.options());
  Vitals vitals(clock);
  Workers workers;
  Alarm news;
  const Caches caches(client,
                      {.part_changed = [&](const kube::Key& key) { workers.Wake(key); },
                       .clusters_changed = [&] { news.Ring(); },
                       .nodes_changed = [&] { workers.WakeAll(); }},
                      settings.watch_namespace);
  std::optional<MetricsServer> server;
  if (metrics) server.emplace(*std::move(metrics), vitals, caches, *traffic);
  // A replica that cannot see must not keep the Lease from one that can.
  if (!caches.WaitUntilSynced(stop)) return;

  // Renewals are left out of the count, so that it shows no writes at rest.
  const kube::Elector elector(
      direct, clock,
      {.lease = settings.lease,
       .identity = fmt::format("{}_{:016x}", settings.pod_name, SystemRandom().Next()),
       .timings = settings.timings,
       .on_change = [&](bool) { news.Ring(); }});
  kube::EventRecorder events(client, clock, "quorate.io/operator", settings.pod_name);
  client::Dispatcher dispatcher;
  const Environment environment{.client = client,
                                .caches = caches,
                                .events = events,
                                .dispatcher = dispatcher,
                                .clock = clock,
                                .may_act = [&] { return elector.StillLeader(); },
                                .member_image = settings.member_image,
                                .domain = settings.domain,
                                .pull_secrets = settings.pull_secrets};

  while (!stop.stop_requested()) {
    std::map<kube::Key, std::string> clusters;
    const bool leading = elector.StillLeader();
    if (leading) clusters = caches.Of(kCluster).Uids();
    vitals.Turned(leading, clusters);
    workers.Keep(clusters, StartReconciler(environment, vitals));
    news.Sleep(std::chrono::seconds(1), stop);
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

}  // namespace quorate::reconcile
