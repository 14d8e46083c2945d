#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>

#include "operator/model/status.h"
#include "tests/fakes/kubernetes/operator_driver.h"
#include "tests/simulation/fiber.h"
#include "tests/simulation/platform.h"

namespace quorate::simulation {

// One operator process. It runs the real reconcile loop on a fiber. Each call blocks that fiber and
// takes simulated time, in which the world moves on.
class Operator final : private kubernetes::OperatorDriver {
 public:
  // The probability of each fault, for every call.
  struct CallFaults {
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

  // A new process remembers nothing. Its requests may still arrive after it has stopped.
  void Start();
  void Stop();
  bool running() const { return fiber_.has_value(); }

  // Its last pass found the cluster as the spec says.
  bool settled() const { return settled_; }
  // The last status that it computed.
  const model::Status& status() const { return status_; }
  // When the last of its calls arrives.
  Instant quiet_at() const { return quiet_at_; }

  CallFaults call_faults;
  std::set<Cache> stale_caches;
  std::set<std::string> unreachable;  // Members.
  Duration clock_error{};

 private:
  using View = std::shared_ptr<Observation>;
  using Server = absl::AnyInvocable<void(Done)>;

  void After(Duration delay, Task task);
  Duration Latency();
  // These run on the fiber.
  void RunLoop();
  absl::Status Await(absl::AnyInvocable<void(Done)> start);
  void Sleep(Duration duration);
  Observation ReadObjects(reconcile::ReadFrom source) override;
  void InspectMembers(const View& view) override;
  absl::Status Execute(const model::Step& step) override;
  absl::Status WriteStatus(const model::Json& status) override;
  void UpdateDependentStatuses(const model::Status& summary) override;
  void RecordEvent(const model::Event& event) override { context_.Count("event: " + event.reason); }
  Instant Now() const override { return context_.world.now(); }
  WallTime Wall() const override { return WallTime(Now().time_since_epoch() + clock_error); }
  uint64_t Next() override { return context_.dice.Next(); }

  // These run as events, while the fiber waits in Await.
  void Act(const model::Step& step, const View& view, Done done);
  // In operator_recovery.cc. Returns false, and leaves `done` alone, for any other step.
  bool ActOnRecovery(const model::Step& step, const View& view, Done& done);
  void Join(const model::ConfigMember& learner, const View& view, Done done);
  void Change(const model::ChangeMembership& step, const View& view, Done done);
  absl::Status Write(const model::Step& step, const Observation& observation);
  void CallReplica(const std::string& member,
                   absl::AnyInvocable<void(replica::Replica&, Done)> serve, Done done);
  void CallMember(const std::string& member, absl::AnyInvocable<void(host::Host&, Done)> serve,
                  Done done);
  void Call(Server serve, Done done);
  bool InjectFault(double chance, std::string_view fault);

  Context& context_;
  Platform& platform_;
  const std::string name_;
  // Counts the starts and stops, so that what an earlier process waited for is dropped.
  int life_ = 0;
  bool settled_ = false;
  model::Status status_;
  Instant quiet_at_;

  model::ByName<std::vector<ClusterId>> archives_;
  model::PointCheck point_check_;
  std::optional<Observation> cached_;
  std::optional<Fiber> fiber_;  // Last, so that it is unwound while the other fields exist.
};

}  // namespace quorate::simulation
