#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "operator/model/status.h"
#include "operator/reconcile/setbacks.h"
#include "tests/simulation/platform.h"

namespace quorate::simulation {

// One operator process. It observes, plans and acts as reconcile::Reconciler does, with the real
// Plan, status, requests and setbacks. Each of its calls takes time, in which the world moves on.
class Operator {
 public:
  // The chance of each for every call.
  struct Troubles {
    double lost_request = 0;
    double lost_reply = 0;
    double late_request = 0;
    double death = 0;
  };
  enum class Cache { kCluster, kState, kPods, kPvcs, kNodes };
  static constexpr int kCaches = 5;
  static constexpr Duration kLatestRequest = seconds(3);

  Operator(Context& context, Platform& platform, std::string name)
      : context_(context), platform_(platform), name_(std::move(name)) {}

  // It starts with no memory. Calls that it has sent may still arrive after it has stopped.
  void Start();
  void Stop();
  bool running() const { return running_; }

  // Its last pass found the cluster as the spec says.
  bool settled() const { return settled_; }
  // As it last showed it.
  const model::Status& status() const { return status_; }
  // When the last of its calls arrives.
  Instant quiet_at() const { return quiet_at_; }

  Troubles troubles;
  std::set<Cache> stale_caches;
  std::set<std::string> unreachable;  // Members.
  Duration clock_error{};

 private:
  using Sight = kubernetes::Kubernetes::Sight;
  using View = std::shared_ptr<Sight>;
  using Server = absl::AnyInvocable<void(Done)>;

  void After(Duration delay, Task task);
  Duration Latency();
  void Look(bool live);
  View ReadCaches(bool live);
  void Decide(const View& view, bool live);
  void Remember(const model::Step& step, const absl::Status& result);

  void Act(const model::Step& step, const View& view, Done done);
  // In operator_recovery.cc. Returns false, and leaves `done` alone, for any other step.
  bool ActOnRecovery(const model::Step& step, const View& view, Done& done);
  void Join(const model::ConfigMember& learner, const View& view, Done done);
  void Change(const model::ChangeMembership& step, const View& view, Done done);
  absl::Status Write(const model::Step& step, const Sight& sight);
  void CallReplica(const std::string& member,
                   absl::AnyInvocable<void(replica::Replica&, Done)> serve, Done done);
  void CallMember(const std::string& member, absl::AnyInvocable<void(host::Host&, Done)> serve,
                  Done done);
  void Call(Server serve, Done done);
  bool Suffers(double chance, std::string_view trouble);

  Context& context_;
  Platform& platform_;
  const std::string name_;
  bool running_ = false;
  // Counts the starts and stops, so that what an earlier process waited for is dropped.
  int life_ = 0;
  bool settled_ = false;
  model::Status status_;
  Instant quiet_at_;

  View cached_;
  std::optional<reconcile::Setbacks> setbacks_;
  std::string acknowledged_;
  model::ByName<std::vector<ClusterId>> archives_;
  model::PointCheck point_check_;
  Instant acted_at_;
};

}  // namespace quorate::simulation
