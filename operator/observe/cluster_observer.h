#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "operator/io/concurrency_limiter.h"
#include "operator/io/member_client.h"
#include "operator/observe/archive_results.h"
#include "operator/observe/secret_reader.h"
#include "operator/observe/source_prober.h"
#include "operator/observe/view.h"
#include "operator/reconcile/observer.h"

namespace quorate::observe {

// The operator's flags that apply to every cluster.
struct ClusterDefaults {
  std::string member_image;
  std::string domain;
  std::vector<std::string> pull_secrets;
  bool requesters_verified = false;
};

// Observes one cluster through the watch caches, the API server and the members. Use it from one
// thread.
class ClusterObserver final : public reconcile::Observer {
 public:
  // All that is given by reference must outlive the observer.
  struct Dependencies {
    const io::Caches& caches;
    io::ObjectClient& objects;
    io::MemberClient& members;
    const ArchiveResults& archive_results;
    const Clock& clock;
    const ClusterDefaults& defaults;
    // Limits the reads from the API server that the fast path makes.
    io::ConcurrencyLimiter& limiter;
    std::stop_token stop;
  };

  // Observes only the resource with this UID, and not a later one of the same name.
  ClusterObserver(std::string name, std::string uid, Dependencies dependencies);

  // Parses the cluster's certificates. The calling thread caches the results for later passes.
  void WarmUp();
  // The current observation, which must exist.
  const View& view() const { return *view_; }

  absl::StatusOr<model::Observed*> Observe(reconcile::ReadFrom source) override;
  const kube::Json& Resource() const override;
  void Discard() override { view_.reset(); }
  std::optional<model::Time> ReusableUntil() const override;
  void Compact() override;
  bool ObjectsHaveChanged() override;
  bool Reinspect() override;
  void ProbeSource() override { prober_.ProbeIfDue(view_->observed); }

 private:
  absl::StatusOr<std::unique_ptr<View>> ObserveKubernetes(bool live);
  void AddCallResults(model::Observed& observed) const;
  void InspectMembers();

  const std::string name_;
  const std::string uid_;
  const Dependencies deps_;
  SecretReader secret_reader_;
  SourceProber prober_;
  std::unique_ptr<View> view_;
};

}  // namespace quorate::observe
