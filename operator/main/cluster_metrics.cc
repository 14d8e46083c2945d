#include "operator/main/cluster_metrics.h"

#include "operator/access/rotation_state.h"
#include "operator/pki/pki.h"
#include "operator/render/objects.h"
#include "operator/resources/fields.h"
#include "operator/resources/kinds.h"

namespace quorate::main {
namespace {

using namespace resources;

double NumberAt(const Json& object, const char* pointer) {
  const Json& value = At(object, pointer);
  return value.is_number() ? value.get<double>() : 0;
}

void ReportOperation(const kube::Key& key, const Json& operation, metrics::Page& page) {
  const std::optional<model::PreciseTime> start = model::ParseTime(TextAt(operation, "/startedAt"));
  if (!start) return;
  page.Gauge("quorate_cluster_operation_start_timestamp_seconds",
             "When the operation in progress began.",
             std::chrono::floor<std::chrono::seconds>(*start).time_since_epoch().count(),
             SeriesOf(key, {{"kind", TextAt(operation, "/kind")}}));
}

void ReportCluster(const Json& resource, metrics::Page& page) {
  const kube::Key key = kube::KeyOf(resource);
  page.Gauge("quorate_cluster_phase", "Always 1; the phase is in the label.", 1,
             SeriesOf(key, {{"phase", TextAt(resource, "/status/phase")}}));
  page.Gauge("quorate_cluster_wanted_voters", "The voters that the spec asks for.",
             NumberAt(resource, "/spec/replicas"), SeriesOf(key));
  page.Gauge("quorate_cluster_voters", "The voters in the configuration.",
             NumberAt(resource, "/status/replicas"), SeriesOf(key));
  page.Gauge("quorate_cluster_healthy_voters", "The voters that are healthy.",
             NumberAt(resource, "/status/readyReplicas"), SeriesOf(key));
  for (const Json& condition : At(resource, "/status/conditions")) {
    const std::string status = TextAt(condition, "/status");
    page.Gauge("quorate_cluster_condition", "1 if it is true, 0 if false and -1 if unknown.",
               status == "Unknown" ? -1 : int{status == "True"},
               SeriesOf(key, {{"type", TextAt(condition, "/type")},
                              {"reason", TextAt(condition, "/reason")}}));
  }
  for (const Json& member : At(resource, "/status/members")) {
    page.Gauge("quorate_member_healthy", "Whether the member is healthy.",
               At(member, "/healthy") == true,
               SeriesOf(key, {{"quorate_member", TextAt(member, "/name")}}));
  }
  int kept = 0;
  for (const Json& pvc : At(resource, "/status/keptClaims")) {
    const std::string reason = TextAt(pvc, "/reason");
    if (reason != model::kKeptUnexamined && reason != model::kKeptForRedundancy) ++kept;
  }
  page.Gauge("quorate_cluster_kept_claims", "The PVCs that may hold the only copy of some writes.",
             kept, SeriesOf(key));
  ReportOperation(key, At(resource, "/status/operation"), page);
}

// A user, a role, or another resource that names a cluster.
void ReportDependent(const kube::Kind& kind, const Json& resource, metrics::Page& page) {
  const kube::Key key = kube::KeyOf(resource);
  page.Gauge("quorate_resource_ready", "Whether the resource's condition Ready is true.",
             IsTrue(resource, "Ready"),
             SeriesOf({key.ns, TextAt(resource, "/spec/cluster")},
                      {{"kind", std::string(kind.name)}, {"name", key.name}}));
}

}  // namespace

// Many Prometheus setups use the label `cluster` for the Kubernetes cluster, so we avoid it.
metrics::Page::Labels SeriesOf(const kube::Key& cluster, metrics::Page::Labels more) {
  more.insert(more.begin(), {{"namespace", cluster.ns}, {"quorate_cluster", cluster.name}});
  return more;
}

std::optional<Expiry> ExpiryOf(const Json& secret) {
  using std::chrono::seconds;
  std::optional<Expiry> earliest;
  for (const auto& [key, pem] : render::ReadSecret(secret)) {
    if (!key.ends_with(".crt") || key.find(access::kPrevious) != std::string::npos) continue;
    const absl::StatusOr<pki::CertificateInfo> info = pki::Describe(pem);
    if (!info.ok()) continue;
    const seconds lifetime = info->not_after - info->not_before - pki::kBackdate;
    const seconds margin = std::clamp<seconds>(lifetime / 5, seconds(0), std::chrono::days(30));
    const Expiry own{info->not_after, info->not_after - margin};
    const Expiry others = earliest.value_or(own);
    earliest = {std::min(own.expires, others.expires), std::min(own.overdue, others.overdue)};
  }
  return earliest;
}

void ClusterMetrics::ReportResources(metrics::Page& page) const {
  for (const auto& [plural, cache] : caches_.all()) {
    if (cache.kind().api_version != model::kApiVersion) continue;
    const kube::Kind& kind = cache.kind();
    for (const kube::CacheEntryPtr& resource : cache.AllEntries()) {
      kind.plural == kCluster.plural ? ReportCluster(*resource->Read(), page)
                                     : ReportDependent(kind, *resource->Read(), page);
    }
  }
}

void ClusterMetrics::ReportCertificates(metrics::Page& page) {
  const auto known = std::exchange(expiries_, {});
  const std::map<kube::Key, std::string> clusters = caches_.Of(kCluster).Uids();
  for (const kube::CacheEntryPtr& secret : caches_.Of(kube::kSecret).AllEntries()) {
    const kube::Key cluster{secret->key.ns, secret->group};
    // Secrets outlive their resource, and are then no longer renewed.
    if (!clusters.contains(cluster)) continue;
    const std::string version = secret->uid + "/" + secret->version;
    const auto& expiry = expiries_[version] =
        known.contains(version) ? known.at(version) : ExpiryOf(*secret->Read());
    if (!expiry) continue;
    const metrics::Page::Labels labels = SeriesOf(cluster, {{"secret", secret->key.name}});
    page.Gauge("quorate_certificate_expiry_timestamp_seconds",
               "When the first certificate in the Secret expires.",
               expiry->expires.time_since_epoch().count(), labels);
    page.Gauge("quorate_certificate_overdue_timestamp_seconds",
               "From when a certificate in the Secret is overdue for renewal.",
               expiry->overdue.time_since_epoch().count(), labels);
  }
}

}  // namespace quorate::main
