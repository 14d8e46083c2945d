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
using Tally = std::map<std::string, int64_t, std::less<>>;

// What all the parts of one simulation share.
struct Scene {
  static constexpr char kRootPassword[] = "secret";

  Scene(uint64_t seed, const replica::Options& options) : options(options), world(seed, options) {}

  // Records a breach unless `holds`.
  template <typename... Args>
  void Require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
    if (holds || !safety.status().ok()) return;
    safety.Require(false, "at {} ms, {}", Elapsed(),
                   fmt::format(format, std::forward<Args>(args)...));
  }

  void Count(std::string_view what, int64_t times = 1);
  // Adds a line to the story of a seed that runs alone.
  void Tell(std::string_view what, std::string_view detail = "") const;
  // Calls `task` at random intervals of about `mean`, for ever.
  void Repeat(Duration mean, std::function<void()> task);

  int64_t Elapsed() const { return Milliseconds(world.now() - start); }
  // The newest that was committed. It is empty until the cluster is founded.
  const api::Configuration& Configuration() const;
  // Each is null if there is none. Several may believe that they lead.
  Machine* AnyLeader();
  Machine* AnyRunning();
  // One that a client can reach now.
  Machine* AnyServing();

  const replica::Options options;
  machines::World world;
  machines::SeededRandom& dice = world.rng();
  const Instant start = world.now();
  machines::Safety safety;
  Tally tally;
  // The members whose disks have been full, and so may raise NOSPACE.
  std::set<MemberId> filled_disks;

 private:
  Machine* Any(absl::FunctionRef<bool(const Machine&)> fits);
};

}  // namespace quorate::simulation
