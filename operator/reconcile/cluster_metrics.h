// What the resources and their Secrets say, as series for Prometheus.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "member/common/metrics/page.h"
#include "operator/reconcile/caches.h"

namespace quorate::reconcile {

// The labels of a series about `cluster`.
metrics::Page::Labels SeriesOf(const kube::Key& cluster, metrics::Page::Labels more = {});

// Of the certificates in one Secret, the earliest of each.
struct Expiry {
  std::chrono::sys_seconds ends;
  // When a fifth of the lifetime is left, or 30 days if that is less. It should have been renewed
  // well before.
  std::chrono::sys_seconds overdue;
};

// Empty if the Secret holds no certificate.
std::optional<Expiry> ExpiryOf(const Json& secret);

// It reads only the caches. Use it from one thread.
class ClusterMetrics {
 public:
  explicit ClusterMetrics(const Caches& caches) : caches_(caches) {}

  void ReportResources(metrics::Page& page) const;
  void ReportCertificates(metrics::Page& page);

 private:
  const Caches& caches_;
  // By the Secret's UID and version, because reading certificates is slow.
  std::map<std::string, std::optional<Expiry>> expiries_;
};

}  // namespace quorate::reconcile
