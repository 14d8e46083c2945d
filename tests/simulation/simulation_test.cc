// QUORATE_SEED is the first seed, QUORATE_SEEDS is how many to run, and QUORATE_JOBS is on how many
// threads. A seed that runs alone prints a trace.
#include "tests/simulation/simulation.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

#include "tests/simulation/faults.h"
#include "tests/simulation/forks.h"
#include "tests/support/seeds.h"

namespace quorate::simulation {
namespace {

constexpr uint64_t kDefaultSeeds = 1500;

// These must happen as well as every kind of fault. Without them a run would pass for the wrong
// reason.
constexpr const char* kMustHappen[] = {
    "checked: changes of membership applied",
    "checked: changes of membership refused",
    "checked: changes of password",
    "checked: compares",
    "checked: ends of leases with keys",
    "checked: progress under a lasting fault",
    "checked: promotions through a follower",
    "checked: reads",
    "checked: refusals of a token",
    "checked: renewals of leases",
    "checked: starts from an image of the index",
    "checked: statuses",
    "checked: watch events",
    "checked: watch progress",
    "checked: watchers told of a compaction",
    "checked: writes",
    "checked: writes of unknown outcome",
    "checked: writes refused for a full disk",
    "checked: writes whose condition failed",
    "event: QuorumLost",
    "event: StepFailed",
    "harm: disks put back from an old copy",
    "harm: files with unsynced writes at a power cut",
    "harm: logs in doubt",
    "harm: members stalled",
    "harm: messages cut off",
    "harm: messages lost",
    "harm: messages reordered",
    "harm: operator's replies lost",
    "harm: operator's requests late",
    "harm: operator's requests lost",
    "harm: operators killed at a call",
    "harm: passes on stale caches",
    "harm: syncs failed",
    "harm: writes to a full disk",
    "operator: Awake",
    "operator: CalledOff",
    "operator: Grow",
    "operator: MemberDismissed",
    "operator: MoveMember",
    "operator: RemoveLearner",
    "operator: ReplaceMember",
    "operator: Restarted",
    "operator: Shrink",
    "operator: StateRebuilt",
    "operator: passes on the fast path",
    "raft: elections",
    "raft: leaders that sent entries from disk",
    "raft: members that kept segments for others",
    "raft: snapshots installed",
};

constexpr const char* kMustHappenInRecovery[] = {
    "recovery: archives restored at the end",
    "recovery: archives that were newer than the survivor",
    "recovery: by policy",
    "recovery: from a survivor",
    "recovery: from the archive",
    "recovery: on request",
    "recovery: requests to a cluster that was replaced",
    "recovery: restores that had to keep every write",
    "recovery: restores to a revision",
    "recovery: restores to the newest point",
    "recovery: survivors with entries that they had not applied",
    "recovery: uploads whose response was lost",
    "recovery: writes refused by a read-only cluster",
};

// How to replay the seed that this thread runs.
thread_local std::string replay;

// A failed check in a member, or `ulimit -St`, ends the process. The seed must still be printed.
void NameSeedAndDie(int signal) {
  std::ignore = write(STDERR_FILENO, replay.data(), replay.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// Returns the counts of what happened, and prints them if all seeds pass.
Counts RunSeeds(RunResult (*simulate)(uint64_t), int64_t seeds) {
  SetLogLevel(seeds == 1 ? LogLevel::kInfo : LogLevel::kOff);
  for (const int signal : {SIGABRT, SIGSEGV, SIGXCPU}) std::signal(signal, NameSeedAndDie);
  const uint64_t first = FromEnvironment("QUORATE_SEED", 1);
  const uint64_t count = seeds;
  std::atomic<uint64_t> next = first;
  std::atomic<bool> stop = false;
  std::mutex mutex;
  Counts total;
  const auto work = [&] {
    for (uint64_t seed = next++; seed < first + count && !stop; seed = next++) {
      replay = fmt::format("replay with: QUORATE_SEED={} QUORATE_SEEDS=1\n", seed);
      const RunResult run = simulate(seed);
      const std::lock_guard lock(mutex);
      for (const auto& [what, times] : run.counts) total[what] += times;
      if (run.status.ok()) continue;
      stop = GTEST_FLAG_GET(fail_fast);
      ADD_FAILURE() << "seed " << seed << ": " << Message(run.status) << "\n" << replay;
    }
  };
  std::vector<std::jthread> threads(
      FromEnvironment("QUORATE_JOBS", std::thread::hardware_concurrency()));
  for (std::jthread& thread : threads) thread = std::jthread(work);
  threads.clear();
  if (testing::Test::HasFailure()) return total;
  fmt::print("{:>12} seeds\n", count);
  for (const auto& [what, times] : total) fmt::print("{:>12} {}\n", times, what);
  return total;
}

TEST(Simulation, SurvivesFaultsThenReachesItsSpec) {
  const int64_t count = FromEnvironment("QUORATE_SEEDS", kDefaultSeeds);
  Counts total = RunSeeds(Simulate, count);
  if (HasFailure() || count < 1000) return;
  using enum Faults::Target;
  std::vector<std::string> expected =
      Faults::Names({kMembers, kDisks, kKubernetes, kOperator, kSpec});
  expected.insert(expected.end(), std::begin(kMustHappen), std::end(kMustHappen));
  for (const std::string& what : expected) EXPECT_GE(total[what], count / 100) << what;
  EXPECT_GE(total["end: at its spec"], count - count / 100);
}

// These seeds are longer, so there are fewer of them.
TEST(Simulation, RecoversFromDisastersAndRestoresInPlace) {
  const int64_t asked = FromEnvironment("QUORATE_SEEDS", kDefaultSeeds);
  const int64_t count = (asked + 4) / 5;
  Counts total = RunSeeds(SimulateRecovery, count);
  if (HasFailure() || asked < 1000) return;
  std::vector<std::string> expected =
      Faults::Names({Faults::Target::kBucket, Faults::Target::kData});
  expected.insert(expected.end(), std::begin(kMustHappenInRecovery),
                  std::end(kMustHappenInRecovery));
  for (const std::string& what : expected) EXPECT_GE(total[what], count / 100) << what;
  EXPECT_GE(total["end: at its spec"], count - count / 100);
}

TEST(Simulation, NeverSplicesAForkAndSurvivesAStaleMinority) {
  const int64_t count = FromEnvironment("QUORATE_SEEDS", kDefaultSeeds);
  Counts total = RunSeeds(SimulateForks, count);
  if (HasFailure() || count < 1000) return;
  for (const char* what : {"forks: majorities that served on", "forks: members forced",
                           "forks: members that stopped as diverged", "forks: old copies put back",
                           "forks: reads checked"}) {
    EXPECT_GE(total[what], count / 10) << what;
  }
}

std::string Fingerprints(uint64_t first) {
  SetLogLevel(LogLevel::kOff);
  std::string text;
  for (uint64_t seed = first; seed < first + 20; ++seed)
    text += fmt::format("{:x} ", (seed % 4 == 0 ? SimulateRecovery : Simulate)(seed).fingerprint);
  return text;
}

// Addresses, and with them the order of hash tables, differ from one process to the next.
TEST(Simulation, ASeedReplaysExactlyInAnotherProcess) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const std::string ours = Fingerprints(1);
  EXPECT_EXIT((fmt::print(stderr, "{}", Fingerprints(1)), std::_Exit(0)),
              testing::ExitedWithCode(0), ours);
  EXPECT_NE(Simulate(1).fingerprint, Simulate(2).fingerprint);
}

}  // namespace
}  // namespace quorate::simulation
