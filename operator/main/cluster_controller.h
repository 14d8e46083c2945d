#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "operator/act/cluster_actor.h"
#include "operator/observe/cluster_observer.h"
#include "operator/reconcile/reconciler.h"

namespace quorate::main {

// What all clusters share. It must outlive their controllers.
struct Environment {
  const kube::Client& client;
  const io::Caches& caches;
  kube::EventRecorder& events;
  client::Dispatcher& dispatcher;
  const Clock& clock;
  // Asked before every step and write: does this replica still hold the Lease?
  std::function<bool()> may_act;
  observe::ClusterDefaults defaults;

  std::unique_ptr<io::ConcurrencyLimiter> full_passes =
      std::make_unique<io::ConcurrencyLimiter>(8, std::chrono::milliseconds(250));
  // Parsing a cluster's certificates for the first time takes ten times as long as a full pass.
  // Several at once would overrun their slots, let in more and more, and starve the calls to
  // members.
  std::unique_ptr<io::ConcurrencyLimiter> warm_ups =
      std::make_unique<io::ConcurrencyLimiter>(1, std::chrono::seconds(1));
};

// The reconcile loop of one QuorateCluster, connected to Kubernetes and to the members. Use it from
// one thread.
class ClusterController {
 public:
  // Serves only the resource with this UID. `stop` cancels calls to Kubernetes that are in
  // progress. `wake` asks for an early pass, and is called from any thread.
  ClusterController(const Environment& environment, const kube::Key& key, const std::string& uid,
                    std::stop_token stop, std::function<void()> wake);

  reconcile::PassResult Pass() { return reconciler_.Pass(); }

 private:
  void AdmitFullPass(const std::function<void()>& pass);

  const Environment& environment_;
  const std::stop_token stop_;
  io::ObjectClient objects_;
  io::MemberClient members_;
  observe::ArchiveResults archive_results_;
  observe::ClusterObserver observer_;
  act::ClusterActor actor_;
  SystemRandom random_;
  reconcile::Reconciler reconciler_;
  bool warmed_up_ = false;
};

}  // namespace quorate::main
