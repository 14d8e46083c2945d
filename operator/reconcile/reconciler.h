#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "member/common/base/random.h"
#include "operator/kube/events.h"
#include "operator/model/step.h"
#include "operator/reconcile/archivist.h"
#include "operator/reconcile/lull.h"
#include "operator/reconcile/members.h"
#include "operator/reconcile/secret_reader.h"
#include "operator/reconcile/setbacks.h"
#include "operator/reconcile/store.h"
#include "operator/reconcile/turns.h"

namespace quorate::reconcile {

// What all clusters share. It must outlive them.
struct Environment {
  const kube::Client& client;
  const Caches& caches;
  kube::EventRecorder& events;
  client::Dispatcher& dispatcher;
  const Clock& clock;
  // Asked before every act: is this still the operator that leads?
  std::function<bool()> may_act;
  std::string member_image;
  std::string domain;
  std::vector<std::string> pull_secrets;

  std::unique_ptr<Turns> full_passes = std::make_unique<Turns>(8, std::chrono::milliseconds(250));
  // The first reading of a cluster's certificates takes ten times as long as a full pass. Several
  // at once would overrun their turns, let in ever more, and starve the calls to members.
  std::unique_ptr<Turns> first_readings = std::make_unique<Turns>(1, std::chrono::seconds(1));
};

// Drives one QuorateCluster towards its spec. Use it from one thread.
class Reconciler {
 public:
  // It serves only the resource with this UID. `stop` ends calls to Kubernetes that are under way.
  // `wake` asks for an early pass, from any thread.
  Reconciler(const Environment& environment, kube::Key key, std::string uid, std::stop_token stop,
             std::function<void()> wake);

  // Observes, plans one step, shows the status, and takes the step. Returns how long the next pass
  // can wait if no watch has news.
  Duration Pass();
  // Whether the last pass could read the cluster.
  bool succeeded() const { return failed_passes_ == 0; }
  // Whether it was only a glance: see Lull.
  bool glanced() const { return glanced_; }

 private:
  absl::StatusOr<Duration> TryPass();
  // The pause, if there is still nothing to do.
  std::optional<Duration> Glance(Lull& lull);
  bool KubernetesHasChanged(const View& view, Instant now);
  absl::StatusOr<Duration> FullPass();
  absl::StatusOr<std::unique_ptr<View>> Look(bool live, Instant now);
  absl::StatusOr<std::unique_ptr<View>> LookAtKubernetes(bool live, Instant now);
  void Recall(model::Observed& observed, Instant now);
  void Show(const View& view, const model::Step& next);
  void Take(const model::Step& step, const View& view);
  void Announce(const model::Notice& notice);
  Duration Pause(const model::Step& step) const;

  const Environment& environment_;
  const kube::Key key_;
  const std::string uid_;
  const std::stop_token stop_;
  Store store_;
  Members members_;
  Archivist archivist_;
  SecretReader secret_reader_;
  Setbacks setbacks_;
  std::unique_ptr<Lull> lull_;
  bool has_read_ = false;
  bool glanced_ = false;
  SystemRandom random_;
  std::string acknowledged_;
  int failed_passes_ = 0;
  Instant acted_at_;
  Instant shown_at_;
};

}  // namespace quorate::reconcile
