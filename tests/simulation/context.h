#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "member/common/base/log.h"
#include "tests/fakes/machines/machine.h"
#include "tests/fakes/machines/safety.h"

namespace quorate::simulation {

using machines::Machine;
using std::chrono::milliseconds;
using std::chrono::seconds;

// How often each thing happened, by "group: thing".
using Counts = std::map<std::string, int64_t, std::less<>>;

// Each recovery or restore starts a generation, which is known by its cluster id. The first has no
// fixed id, because the operator may give up a seed member and bootstrap again.
using GenerationId = ClusterId;
inline constexpr GenerationId kFirstGeneration{};

// What all the parts of one simulation share.
struct Context {
  static constexpr char kRootPassword[] = "secret";

  Context(uint64_t seed, const replica::Options& options)
      : options(options), world(seed, options) {}

  // Records a violation unless `holds`.
  template <typename... Args>
  void Require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
    if (holds || !ok()) return;
    safety().Require(false, "at {} ms, {}", Elapsed(),
                     fmt::format(format, std::forward<Args>(args)...));
  }

  // The first violation, if there was one.
  absl::Status status() const;
  bool ok() const { return status().ok(); }

  void Count(std::string_view what, int64_t times = 1);
  // Adds a line to the trace of a seed that runs alone.
  void Trace(std::string_view what, std::string_view detail = "") const;
  // Calls `task` at random intervals of about `mean`, for ever.
  void Repeat(Duration mean, std::function<void()> task);

  int64_t Elapsed() const { return Milliseconds(world.now() - start); }
  // The generation that the operator's state names, and that clients are sent to.
  GenerationId generation() const { return generation_; }
  void SwitchTo(GenerationId id) { generation_ = id; }
  machines::Safety& AddGeneration(GenerationId id) { return safety_[id]; }
  GenerationId GenerationOf(ClusterId cluster) const;
  GenerationId GenerationOf(MemberId member) const;

  // Raft's safety holds within each generation.
  machines::Safety& SafetyOf(GenerationId id) { return safety_.at(id); }
  machines::Safety& safety() { return SafetyOf(generation_); }

  // The current generation's newest committed configuration. It is empty until the cluster is
  // bootstrapped.
  const api::Configuration& Configuration() const;
  // Each returns a random machine, or null if none fits. Several members may believe that they
  // lead.
  Machine* AnyLeader();
  // Of any generation.
  Machine* AnyRunning();
  // A member that a client can reach now.
  Machine* AnyServing() { return AnyServing(generation_); }
  Machine* AnyServing(GenerationId id);

  const replica::Options options;
  machines::World world;
  machines::SeededRandom& dice = world.rng();
  const Instant start = world.now();
  Counts counts;
  // The members whose disks have been full, and so may raise NOSPACE.
  std::set<MemberId> filled_disks;
  // Tokens expire by the leader's wall clock, so after a jump they may expire early.
  bool clocks_jumped = false;
  // After a request for a restore, the cluster may be read-only.
  bool restore_requested = false;
  // The cluster id on each member's PVC. Members outside Kubernetes are not listed.
  std::map<MemberId, ClusterId> cluster_of;

 private:
  Machine* Any(absl::FunctionRef<bool(const Machine&)> fits);

  GenerationId generation_ = kFirstGeneration;
  std::map<GenerationId, machines::Safety> safety_{{kFirstGeneration, {}}};
};

}  // namespace quorate::simulation
