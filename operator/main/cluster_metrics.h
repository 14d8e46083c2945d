// The Prometheus metrics about our resources and their certificates.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "member/common/metrics/page.h"
#include "operator/io/caches.h"

namespace quorate::main {

// The labels of a series about `cluster`.
metrics::Page::Labels SeriesOf(const kube::Key& cluster, metrics::Page::Labels more = {});

// The earliest times among the certificates in one Secret.
struct Expiry {
  std::chrono::sys_seconds expires;
  // When a fifth of the lifetime is left, or 30 days if that is less. The certificate should have
  // been renewed well before.
  std::chrono::sys_seconds overdue;
};

// Empty if the Secret holds no certificate.
std::optional<Expiry> ExpiryOf(const kube::Json& secret);

// Reads only the caches. Use it from one thread.
class ClusterMetrics {
 public:
  explicit ClusterMetrics(const io::Caches& caches) : caches_(caches) {}

  void ReportResources(metrics::Page& page) const;
  void ReportCertificates(metrics::Page& page);

 private:
  const io::Caches& caches_;
  // By the Secret's UID and version, because reading certificates is slow.
  std::map<std::string, std::optional<Expiry>> expiries_;
};

}  // namespace quorate::main
